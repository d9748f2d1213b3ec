systemd: true
without_salt: Salt takes a unit that is starting for one that is stopped.
setup: |
  unit() { printf '[Service]\n%b\n' "$2" >/usr/lib/systemd/system/t-$1.service; }
  unit starting 'Type=oneshot\nExecStart=sleep infinity'
  unit crashing 'ExecStart=false\nRestart=always\nRestartSec=1d'
  unit old 'Type=oneshot\nRemainAfterExit=yes\nExecStart=sh -c "cat /etc/t.conf >>/run/log; grep -q new /etc/t.conf || exec sleep infinity"'
  echo old >/etc/t.conf; systemctl daemon-reload; systemctl start --no-block t-{starting,crashing,old}
  until [ -s /run/log ] && [ $(systemctl show --value -p SubState t-crashing) = auto-restart ]; do sleep 0.1; done
look: systemctl is-active t-{starting,crashing}; cat /run/log

cases:
  starting:
    calls: [service.status t-starting, service.status t-crashing]
    ours:
      - why: One is on its way up, and the other only waits to be tried again.
        service.status t-starting: true
        service.status t-crashing: false

  stopped-and-restarted:
    sls: |
      starting: {service.dead: [name: t-starting]}
      crashing: {service.dead: [name: t-crashing]}
      configuration: {file.managed: [name: /etc/t.conf, contents: new]}
      restart: {service.running: [name: t-old, no_block: true, reload: true, watch: [file: configuration]]}
    look: |
      grep -q new /etc/t.conf || exit
      systemctl start t-old; systemctl show --value -p MainPID t-{starting,crashing} | xargs; cat /run/log
    ours:
      - why: It had read the old configuration.
        look: "0 0\nold\nnew\n"

  installed-earlier:
    sls: |
      unit: {file.managed: [name: /usr/lib/systemd/system/t-new.service, contents: "[Service]\nExecStart=true\n[Install]\nWantedBy=multi-user.target"]}
      preset: {cmd.run: [name: systemctl enable t-new, onchanges: [file: unit]]}
      disable: {service.disabled: [name: t-new]}
    look: "true"

  broken-by-its-configuration:
    # The wrapper waits for the crash, as `init_delay` does less surely.
    before: |
      printf '[Service]\nExecStart=sh -c "! grep -q bad /etc/t.conf && touch /run/up && exec sleep infinity"\n' >/usr/lib/systemd/system/t-fragile.service
      systemctl daemon-reload; systemctl start t-fragile; until [ -e /run/up ]; do sleep 0.1; done
      install -D /dev/stdin /usr/local/sbin/systemctl <<'END'
      #!/bin/sh
      /usr/bin/systemctl "$@" || exit
      case "$*" in *start*t-fragile*) until /usr/bin/systemctl -q is-failed t-fragile; do sleep 0.1; done; esac
      END
    sls: |
      configuration: {file.managed: [name: /etc/t.conf, contents: bad]}
      fails-restart: {service.running: [name: t-fragile, watch: [file: configuration]]}
    look: "true"
    says:
      fails-restart: fail
