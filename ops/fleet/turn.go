package fleet

// HadTurn reports whether all that a rolling run has left to do for the node is to bring it back.
// A run may stop between a restart and the record of it, so the machine is believed too.
func (n *Node) HadTurn() bool {
	turn, seen := n.Record.Turn, n.Seen
	switch {
	case turn == nil:
		return false
	case turn.Had:
		return true
	case seen.Power == PowerOff:
		return turn.Told || turn.Verb == "reboot" && n.Record.Work != nil && n.Record.Work.Down
	case seen.SSH.OK:
		return turn.Boot != "" && seen.Host.BootID != turn.Boot
	}
	// A silent host that was told to reboot comes back by itself. One that was told to shut down doesn't.
	return turn.Told && (n.Want.BMC == "" || turn.OverSSH) && seen.SSH.Problem != nil && !seen.SSH.Problem.Lasting
}
