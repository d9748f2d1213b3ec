setup: |
  printf '# Mine.\nown own/colour select {{ colour }}\n' >/srv/salt/answers
  echo own own/alone >/srv/salt/short
look: debconf-show own | sort; echo get own/secret | debconf-communicate

cases:
  answers:
    sls: |
      set:
        debconf.set:
          - name: own
          - data:
              own/sure: {type: boolean, value: true}
              own/words: {type: string, value: two words}
              own/secret: {type: password, value: hunter2}
      file: {debconf.set_file: [source: "salt://answers", template: jinja, context: {colour: red}]}
      fails-file: {debconf.set_file: [source: "salt://missing"]}
      fails-type: {debconf.set: [name: own, data: {own/odd: {type: nonsense, value: 1}}]}
    says:
      fails-file: missing
      fails-type: Unknown type
    ours:
      - why: Salt's dry run shows the password.
        dry set: [null, {own/sure: "New value: true", own/words: "New value: two words", own/secret: "New value: (password hidden)"}]
      - why: Salt does not look at the file's answers, so it never reports a change.
        dry file: [null, {own/colour: "New value: red"}]
        first file: [true, {own/colour: red}]
        dry fails-file: [false, {}]
      - why: Salt does not notice that debconf skipped the answer.
        first fails-type: [false, {}]
        again fails-type: [false, {}]
