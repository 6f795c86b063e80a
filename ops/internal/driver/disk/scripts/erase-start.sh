# Runs RH_SCRIPT detached, as the job RH_JOB. A drive's erase can't be called off, so it must outlive the connection.
rh_job=/run/rackhand-erase/$RH_DISK
rm -rf "$rh_job" && mkdir -p "$rh_job" || exit 1
printf '%s\n' "$RH_SCRIPT" >"$rh_job/script" || exit 1
export RH_FOLDER="$rh_job"
# The job names itself, so that it counts as begun only once it no longer needs this session.
setsid sh -c '
echo $$ >"$RH_FOLDER/pid" && echo "$RH_JOB" >"$RH_FOLDER/name" || exit 1
sh "$RH_FOLDER/script"
echo $? >"$RH_FOLDER/ended" && mv "$RH_FOLDER/ended" "$RH_FOLDER/status"
' </dev/null >"$rh_job/output" 2>&1 &
rh_tries=0
until [ -s "$rh_job/name" ]; do
	rh_tries=$((rh_tries + 1))
	[ $rh_tries -lt 1200 ] || rh_die "the erase did not start: $(cat "$rh_job/output")"
	sleep 0.05 2>/dev/null || sleep 1
done
