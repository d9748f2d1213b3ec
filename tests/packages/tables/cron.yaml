look: crontab -l -u root; crontab -l -u user

cases:
  add:
    before: echo '0 0 * * * mine' | crontab -u user -
    sls: |
      timed: {cron.present: [name: backup --all, minute: 5, hour: "*/2", comment: Why]}
      named: {cron.present: [name: first, user: user, identifier: job, dayweek: mon]}
      special: {cron.present: [name: greet, special: "@reboot"]}
      resting: {cron.present: [name: rest, commented: true]}
      variable: {cron.env_present: [name: MAILTO, value: user]}
      other-variable: {cron.env_present: [name: OTHER, value: a b]}
    calls:
      - cron.list_tab root
      - cron.raw_cron user

  change:
    sls: |
      timed: {cron.present: [name: backup --all, minute: 10]}
      named: {cron.present: [name: second, user: user, identifier: job, dayweek: mon]}
      special: {cron.absent: [name: greet, special: "@reboot"]}
      resting: {cron.absent: [name: rest]}
      variable: {cron.env_present: [name: MAILTO, value: root]}
      other-variable: {cron.env_absent: [name: OTHER]}
      kept-stranger: {cron.absent: [name: rest, user: nobody-at-all]}
    ours:
      - why: Salt's dry run overlooks a special job that its real run removes.
        dry special: [null, {}]

  failures:
    sls: |
      fails-time: {cron.present: [name: late, minute: 99]}
      fails-variable: {cron.env_present: [name: A, value: b, user: nobody-at-all]}
    says:
      fails-time: bad minute
      fails-variable: unknown

  whole-file:
    before: |
      printf '%s\n' '1 2 * * * greet {{ word }}' >/srv/salt/tab; echo nonsense >/srv/salt/broken
    sls: |
      file: {cron.file: [name: "salt://tab", user: user, template: jinja, context: {word: you}, show_changes: true]}
      kept-own: {cron.file: [name: "salt://tab", replace: false]}
      fails-content: {cron.file: [name: "salt://broken", user: daemon]}
      fails-source: {cron.file: [name: "salt://none", user: daemon]}
    says:
      fails-content: bad minute
      fails-source: salt://none
    ours:
      - why: Salt's dry run has the diff in its comment, and its real run lists the owner of a temporary file.
        dry file: [null, &diff {diff: "--- \n+++ \n@@ -1,4 +1 @@\n-0 0 * * * mine\n-# Lines below here are managed by Salt, do not edit\n-# SALT_CRON_IDENTIFIER:job\n-* * * * mon second\n+1 2 * * * greet you\n"}]
        first file: [true, *diff]
        dry fails-content: [null, {diff: "<hidden: only its owner may read the file>"}]

  read-only:
    before: mount --bind -o ro /var/spool/cron /var/spool/cron
    sls: |
      fails-job: {cron.absent: [name: backup --all]}
      fails-variable: {cron.env_absent: [name: MAILTO]}
    says:
      fails-job: Read-only file system
      fails-variable: Read-only file system
