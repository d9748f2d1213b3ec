systemd: true
without_salt: Salt's schedule needs a running minion.
setup: |
  printf 'id: dom0\nfile_client: local\n' >/etc/salt/minion
look: |
  cd /etc/systemd/system
  for timer in qubesctl-*.timer; do { echo $timer; systemctl is-enabled $timer; systemctl is-active $timer; grep "^On\|^Pers" $timer; } | paste -sd' '; done

cases:
  add:
    sls: |
      hourly: {schedule.present: [function: state.highstate, hours: 1, minutes: 30]}
      weekly: {schedule.present: [function: state.sls, job_args: [a], when: [Monday 5:00pm]]}
      resting: {schedule.present: [function: test.ping, cron: "*/30 3 * * *", enabled: false]}
      fails-function: {schedule.present: [function: no.such, hours: 1]}
      fails-time: {schedule.present: [function: test.ping, hours: 1, cron: "* * * * *"]}
    says:
      fails-function: "'no.such' is not available"
      fails-time: give exactly one of
    ours:
      - why: Each job is a timer.
        first hourly: [true, {hourly: added}]
        look: |
          qubesctl-schedule-hourly.timer enabled active OnActiveSec=0 OnUnitActiveSec=2700
          qubesctl-schedule-resting.timer disabled inactive OnCalendar=*-*-* 3:0,30:00 Persistent=true
          qubesctl-schedule-weekly.timer enabled active OnCalendar=mon *-*-* 17:00:00 Persistent=true

  change:
    sls: |
      hourly: {schedule.present: [function: state.highstate, hours: 2]}
      weekly: {schedule.absent: []}
      resting: {schedule.absent: []}
    ours:
      - why: Each job is a timer.
        first hourly: [true, {hourly: modified}]
        first weekly: [true, {weekly: removed}]
        look: |
          qubesctl-schedule-hourly.timer enabled active OnActiveSec=0 OnUnitActiveSec=3600

  runs-with-its-arguments:
    sls: |
      soon:
        schedule.present:
          - function: cmd.run
          - job_args: ['echo "100% of $PWD" ''a\b'' >/run/fired']
          - job_kwargs: {cwd: /usr, shell: /bin/bash}
          - days: 1
          - run_on_start: true
    look: if [ -e /etc/systemd/system/qubesctl-schedule-soon.timer ]; then timeout 60 sh -c 'until [ -s /run/fired ]; do sleep 0.1; done'; cat /run/fired; fi
    ours:
      - why: Neither systemd nor the command line changes the text.
        look: "100% of /usr a\\b\n"

  # Stopping a timer and ageing its stamp stands for a machine that was off.
  missed-runs:
    sls: |
      daily: {schedule.present: [function: cmd.run, job_args: [echo daily >>/run/ran], days: 1]}
      yearly: {schedule.present: [function: cmd.run, job_args: [echo yearly >>/run/ran], cron: 0 0 1 1 *]}
      over: {schedule.present: [function: cmd.run, job_args: [echo over >>/run/ran], days: 1, run_on_start: true, until: "2001-01-01T00:00:00", persist: false]}
    look: |
      cd /etc/systemd/system; [ -e qubesctl-schedule-daily.timer ] || exit
      wait_for() { timeout 60 sh -c "until $1; do sleep 0.1; done"; }
      wait_for 'test -e /var/lib/qubesctl-schedule/qubesctl-schedule-daily'
      systemctl start qubesctl-schedule-{daily,over}.service; ls /run/ran 2>/dev/null
      systemctl stop qubesctl-schedule-{daily,yearly}.timer
      touch -d '400 days ago' /var/lib/qubesctl-schedule/* /var/lib/systemd/timers/stamp-qubesctl-schedule-yearly.timer
      systemctl start qubesctl-schedule-{daily,yearly}.timer
      wait_for 'grep -qs daily /run/ran && grep -qs yearly /run/ran'; sort /run/ran
    ours:
      - why: Neither runs early, and each makes up for the missed runs once.
        look: "daily\nyearly\n"

  hours:
    sls: |
      inside: {schedule.present: [function: cmd.run, job_args: [echo inside >>/run/hours], when: "3:00", range: {start: "2001-01-01T00:00:00", end: "2999-01-01T00:00:00"}]}
      skipped: {schedule.present: [function: cmd.run, job_args: [echo skipped >>/run/hours], when: "3:00", skip_during_range: {start: "0:00:01", end: "0:00:00"}]}
    look: |
      [ -e /etc/systemd/system/qubesctl-schedule-inside.timer ] || exit
      systemctl start qubesctl-schedule-{inside,skipped}.service; sort -u /run/hours
    ours:
      - why: The second range spans midnight, and so the whole day.
        look: "inside\n"

  put-off:
    sls: |
      later: {schedule.present: [function: cmd.run, job_args: [echo later >>/run/put-off], when: "3:00", run_after_skip_range: true, skip_during_range: {start: "0:00:01", end: "0:00:00"}]}
      at-once: {schedule.present: [function: cmd.run, job_args: [echo at-once >>/run/put-off], when: "3:00", run_after_skip_range: true, skip_during_range: {start: "2001-01-01T00:00:00", end: "2002-01-01T00:00:00"}]}
    look: |
      [ -e /etc/systemd/system/qubesctl-schedule-later.timer ] || exit
      systemctl start --no-block qubesctl-schedule-later.service; systemctl start qubesctl-schedule-at-once.service
      systemctl is-active qubesctl-schedule-later.service; sort -u /run/put-off; systemctl stop -q qubesctl-schedule-later.service 2>/dev/null
    ours:
      - why: The first job waits for its range to end, and the second has nothing to wait for.
        look: "activating\nat-once\n"

  read-only:
    before: mount --bind -o ro /etc/systemd/system /etc/systemd/system
    look: "true"
    sls: |
      fails-removal: {schedule.absent: [name: hourly]}
    says:
      fails-removal: ead-only file system
