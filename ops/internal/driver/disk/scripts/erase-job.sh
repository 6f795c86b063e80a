# Says how the disk's latest job stands. It never touches the disk, which may answer nothing for hours.
rh_job=/run/rackhand-erase/$RH_DISK
[ -s "$rh_job/name" ] || exit 0
echo "name $(cat "$rh_job/name")"
# The process comes first: once it is gone, its status is there if it ever will be.
rh_alive=no
if kill -0 "$(cat "$rh_job/pid")" 2>/dev/null; then rh_alive=yes; fi
if [ -s "$rh_job/status" ]; then
	echo "status $(cat "$rh_job/status")"
	echo "output $(tail -n 3 "$rh_job/output" | tr '\n' ' ')"
else
	echo "running $rh_alive"
fi
