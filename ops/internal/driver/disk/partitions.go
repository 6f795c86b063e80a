package disk

// partitions finds all that a disk's tables name: the MBR with its logical partitions, and both copies of
// a GPT. A damaged table counts too, since the aim is to leave nothing behind.
func partitions(read func(span) ([]byte, error), size, sector int64) ([]span, error) {
	s := &partitionScan{read: read, size: size, sector: sector}
	used, _ := parseMBR(s.get(span{0, sector}))
	for _, e := range used {
		s.add(span{e.first() * sector, e.sectors() * sector})
		if e.extended() {
			s.logical(e.first())
		}
	}
	for _, at := range []int64{sector, size - sector} {
		if h := gptHeader(s.get(span{at, sector})); h.plausible() {
			used, _ := h.entries(s.get(h.table()))
			for _, p := range used {
				s.add(p)
			}
		}
	}
	return s.found, s.err
}

type partitionScan struct {
	read         func(span) ([]byte, error)
	size, sector int64
	found        []span
	err          error
}

// get gives zeros for what lies off the disk, and after an error.
func (s *partitionScan) get(where span) (data []byte) {
	if s.err == nil && where.at >= 0 && where.at+where.size <= s.size {
		data, s.err = s.read(where)
		if s.err == nil {
			return data
		}
	}
	return make([]byte, where.size)
}

func (s *partitionScan) add(p span) {
	p.size = min(p.size, s.size-p.at)
	if p.size > 0 {
		s.found = append(s.found, p)
	}
}

// logical follows the chain of records in an extended partition, which may loop.
func (s *partitionScan) logical(base int64) {
	seen := map[int64]bool{}
	for at := base; !seen[at] && len(seen) < 256; {
		seen[at] = true
		here := at
		s.add(span{here * s.sector, s.sector})
		used, _ := parseMBR(s.get(span{here * s.sector, s.sector}))
		for _, e := range used {
			if e.extended() {
				at = base + e.first()
			} else {
				s.add(span{(here + e.first()) * s.sector, e.sectors() * s.sector})
			}
		}
	}
}
