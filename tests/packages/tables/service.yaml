systemd: true
setup: |
  unit() { printf '[Service]\nType=oneshot\nRemainAfterExit=yes\n%b\n[Install]\nWantedBy=multi-user.target\n' "$2" >/usr/lib/systemd/system/t-$1.service; }
  for name in start both boot stop off mask now unmask unmask-now restart reload; do
    unit $name "ExecStart=sh -c 'echo start $name >>/run/log'\nExecReload=sh -c 'echo reload $name >>/run/log'"
  done
  unit broken ExecStart=false; unit stubborn 'ExecStart=true\n[Unit]\nRefuseManualStop=yes'
  systemctl daemon-reload; systemctl start t-{stop,restart,reload,stubborn}; systemctl enable t-{stop,off}
  systemctl mask t-unmask; systemctl mask --runtime t-unmask-now; : >/run/log; echo old >/etc/t.conf
look: |
  systemctl list-unit-files --no-legend 't-*' | awk '{ print $1, $2 }'
  systemctl list-units --no-legend --plain 't-*' | awk '{ print $1, $3 }'
  cat /run/log

cases:
  units:
    sls: |
      start: {service.running: [name: t-start]}
      start-and-enable: {service.running: [name: t-both, enable: true]}
      enable: {service.enabled: [name: t-boot]}
      stop: {service.dead: [name: t-stop, enable: false]}
      disable: {service.disabled: [name: t-off]}
      mask: {service.masked: [name: t-mask]}
      mask-now: {service.masked: [name: t-now, runtime: true]}
      unmask: {service.unmasked: [name: t-unmask, runtime: false]}
      unmask-now: {service.unmasked: [name: t-unmask-now, runtime: true]}
      configuration: {file.managed: [name: /etc/t.conf, contents: new]}
      restart: {service.running: [name: t-restart, watch: [file: configuration]]}
      reload: {service.running: [name: t-reload, reload: true, watch: [file: configuration]]}
    calls:
      - service.status t-start
      - service.stop t-start
      - service.status t-start
      - service.start t-start
      - service.restart t-start
      - service.reload t-start
      - service.enable t-start
      - service.enabled t-start
      - service.disable t-start
      - service.disabled t-start
      - service.masked t-mask
      - service.available t-none
      - service.start t-broken

  failures:
    before: |
      systemctl enable t-stubborn
      mount --bind -o ro /etc/systemd/system /etc/systemd/system
    sls: |
      fails-start: {service.running: [name: t-broken]}
      fails-unknown: {service.running: [name: t-none]}
      fails-stop: {service.dead: [name: t-stubborn]}
      fails-enable: {service.enabled: [name: t-none]}
      fails-disable: {service.disabled: [name: t-stubborn]}
      fails-mask: {service.masked: [name: t-off]}
      fails-unmask: {service.unmasked: [name: t-mask]}
    says:
      fails-start: control process exited with error code
      fails-unknown: t-none is not available
      fails-stop: Operation refused
      fails-enable: t-none is not available
      fails-disable: Failed when setting service t-stubborn to not start at boot
      fails-mask: ead-only file system
      fails-unmask: ead-only file system
