digest: 73731432ff05
cases:
  answers:
    dry set: '[null,{"own/sure":"New value: true","own/words":"New value: two words","own/secret":"New value: hunter2"}]'
    dry file: '[null,{}]'
    dry fails-file: '[null,{}]'
    dry fails-type: '[null,{"own/odd":"New value: 1"}]'
    first set: '[true,{"own/sure":"true","own/words":"two words","own/secret":"(password hidden)"}]'
    first file: '[true,{}]'
    first fails-file: '[false,{}]'
    first fails-type: '[true,{"own/odd":"1"}]'
    again set: '[true,{}]'
    again file: '[true,{}]'
    again fails-file: '[false,{}]'
    again fails-type: '[true,{"own/odd":"1"}]'
    look: '"* own/colour: red\n* own/secret: (password omitted)\n* own/sure: true\n* own/words: two words\ndebconf: unable to initialize frontend: Dialog\ndebconf: (TERM is not set, so the dialog frontend is not usable.)\ndebconf: falling back to frontend: Readline\ndebconf: unable to initialize frontend: Readline\ndebconf: (This frontend requires a controlling tty.)\ndebconf: falling back to frontend: Teletype\n0 hunter2\n"'
