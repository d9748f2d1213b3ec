cases:
  alternatives:
    before: |
      mkdir /opt/t; touch /opt/t/{low,high}
      for name in chosen automatic removed; do
        update-alternatives --install /opt/$name t-$name /opt/t/low 1; update-alternatives --install /opt/$name t-$name /opt/t/high 2
      done
      update-alternatives --set t-automatic /opt/t/low
    sls: |
      new: {alternatives.install: [name: t-new, link: /opt/new, path: /opt/t/low, priority: 5]}
      chosen: {alternatives.set: [name: t-chosen, path: /opt/t/low]}
      automatic: {alternatives.auto: [name: t-automatic]}
      removed: {alternatives.remove: [name: t-removed, path: /opt/t/high]}
      fails-path: {alternatives.install: [name: t-other, link: /opt/other, path: /opt/t/none, priority: 5]}
      fails-choice: {alternatives.set: [name: t-chosen, path: /opt/t/none]}
      fails-name: {alternatives.auto: [name: t-none]}
    look: update-alternatives --get-selections | grep ^t-
    says:
      fails-path: /opt/t/none doesn't exist
      fails-choice: /opt/t/none for t-chosen doesn't exist
      fails-name: no alternatives for t-none
    calls:
      - alternatives.show_current t-chosen
      - alternatives.check_exists t-chosen /opt/t/high
      - alternatives.check_installed t-chosen /opt/t/high
      - alternatives.display t-new
    ours:
      - why: Salt reports the error as a change.
        first fails-name: [false, {}]
        again fails-name: [false, {}]
      - why: An earlier state may register the path.
        dry fails-choice: [null, {}]

  read-only-alternatives:
    before: mount --bind -o ro /etc/alternatives /etc/alternatives
    sls: |
      fails-removal: {alternatives.remove: [name: t-chosen, path: /opt/t/low]}
    says:
      fails-removal: Read-only file system
    ours:
      - why: Salt reports a removal that did not happen.
        first fails-removal: [false, {}]
        again fails-removal: [false, {}]

  locales:
    before: |
      echo '# de_DE ISO-8859-1' >/etc/locale.gen; echo LANG=C >/etc/default/locale
      rm -f /usr/bin/localectl /usr/lib/locale/locale-archive
    sls: |
      generated: {locale.present: [name: de_DE ISO-8859-1]}
      system: {locale.system: [name: C.UTF-8]}
      fails-unknown: {locale.present: [name: xx_XX.UTF-8]}
    look: locale -a; grep -hv '^#' /etc/locale.gen /etc/default/locale | tr -d '"'
    says:
      fails-unknown: does not list it
    calls:
      - locale.get_locale
      - locale.avail C.UTF-8

  unknown-locale:
    sls: |
      fails-system: {locale.system: [name: xx_XX.UTF-8]}
    says:
      fails-system: does not exist
    ours:
      - why: Salt sets a locale that no program can load.
        first fails-system: [false, {}]
        again fails-system: [false, {}]

  time-zones:
    # Without it Salt changes the files, as qubesctl always does.
    before: rm -f /usr/bin/timedatectl; printf '0.0 0 0.0\n0\nUTC\n' >/etc/adjtime; echo Etc/UTC >/etc/timezone
    sls: |
      zone: {timezone.system: [name: Europe/Warsaw]}
      fails-unknown: {timezone.system: [name: Europe/Atlantis]}
    look: readlink /etc/localtime; cat /etc/timezone
    says:
      fails-unknown: Can't find a local timezone
    calls:
      - timezone.get_zone
      - timezone.zone_compare Asia/Tokyo
      - timezone.get_hwclock
