_defaults:
  comments: true
  ignore: [pid]
  run: [state.sls case test=True, state.sls case, state.sls case]

run:
  sls: |
    once: {cmd.run: [name: "echo made | tee made; echo warn >&2", cwd: "@WORK@", creates: "@WORK@/made"]}
    exit 3: cmd.run
    kill -9 $$: cmd.run
    exit 4: {cmd.run: [success_retcodes: [4, 5]]}
    echo fine; false: {cmd.run: [success_stdout: fine]}
    echo secret: {cmd.run: [hide_output: True]}
    echo "$A|$B|$C|$LC_TIME": {cmd.run: [env: [A: 1, B: "x y", C: null]]}
    echo $D; umask: {cmd.run: [env: {D: mapping}, umask: 27]}
    echo ${PATH%%:*}: {cmd.run: [prepend_path: /first]}
    cat: {cmd.run: [stdin: 'a\nb']}
    echo $0: {cmd.run: [shell: /bin/sh]}
    printf 'caf\351': cmd.run
    no-directory: {cmd.run: [cwd: "@WORK@/nothing"]}
    no-shell: {cmd.run: [shell: /no/shell]}
    bad-env: {cmd.run: [env: text]}

runas:
  needs: root
  run: [state.sls case]
  files:
    # Stands in for a login, whose variables differ from machine to machine.
    bin/su: |
      #!/bin/sh
      until [ "$1" = -c ]; do shift; done
      echo Welcome; A=lost B=profile HOME=/lost LOGNAME=daemon exec sh -c "$2"
  sls: |
    id -un; id -Gn; echo $HOME $USER $LOGNAME $A $B; pwd: {cmd.run: [runas: daemon, env: {A: kept}]}
    nobody-there: {cmd.run: [runas: no-such-user]}

timeout:
  run: [state.sls case]
  sls: |
    exec sleep 9: {cmd.run: [timeout: 0.2]}
    exec sleep 8: {cmd.run: [timeout: 0.2, ignore_timeout: True]}

stateful:
  sls: |
    pairs: {cmd.run: [name: "echo said; echo changed=yes \"comment='it did'\" n=1", stateful: True]}
    json: {cmd.run: [name: "echo '{\"changed\": true, \"list\": [1]}'", stateful: True]}
    unchanged: {cmd.run: [name: echo changed=no comment=fine, stateful: True]}
    silent: {cmd.run: [name: "echo why >&2; false", stateful: True]}
    garbage: {cmd.run: [name: echo what, stateful: True]}
    array: {cmd.run: [name: "echo '[]'", stateful: True]}
    previewed: {cmd.run: [name: echo changed=no, stateful: [test_name: "echo; echo changed=yes"]]}

script:
  needs: root
  files:
    salt/show.sh: "#!/bin/sh\nprintf '[%s]' \"$@\" \"$WORD\"; pwd\n"
    salt/template.sh: "echo {{ word }} {{ grains.id }}; exit 2\n"
    work/local.sh: "#!/bin/sh\necho; echo changed=yes\n"
  sls: |
    salt://show.sh: {cmd.script: [args: "'a b' #c $d", cwd: "@WORK@", env: [WORD: w]]}
    show one two: {cmd.script: [source: "salt://show.sh", cwd: /]}
    template: {cmd.script: [source: "salt://template.sh", template: jinja, context: {word: hi}]}
    local: {cmd.script: [source: "@WORK@/local.sh", stateful: True]}
    salt://nothing: cmd.script

wait:
  files: {salt/script.sh: "#!/bin/sh\necho script\n"}
  sls: |
    file: {file.managed: [name: "@WORK@/file", contents: a]}
    echo wait: {cmd.wait: [watch: [file: file]]}
    exit 1: {cmd.wait: [watch: [file: file]]}
    echo run: {cmd.run: [watch: [file: file]]}
    echo never: cmd.wait
    salt://script.sh: {cmd.wait_script: [watch: [file: file]]}
    salt://nothing: {cmd.wait_script: [watch: [file: file]]}

functions:
  files: {salt/show.sh: "#!/bin/sh\necho \"$@\"\n"}
  run:
    - cmd.run 'echo a | tr a b; echo c >&2'
    - cmd.run 'echo a | tr a b' python_shell=False
    - cmd.run 'exit 3' ignore_retcode=True
    - cmd.run_all 'echo a; echo b >&2; exit 3'
    - cmd.run_stdout 'echo a; echo b >&2'
    - cmd.run_stderr 'echo a; echo b >&2'
    - cmd.retcode 'exit 3'
    - cmd.run 'echo {{ grains.id }}' template=jinja rstrip=False
    - cmd.script salt://show.sh 'a b'
    - cmd.script_retcode salt://show.sh
    - cmd.exec_code sh 'echo $1' args=word
    - cmd.has_exec no-such-program
    - cmd.which_bin '[no-such-program, /bin/sh]'

templates-get-no-shell-by-default:
  run: [state.sls case]
  sls: |
    show:
      test.nop:
        - names:
          - {{ salt['cmd.run']('echo a | tr a b') | json }}
          - {{ salt['cmd.shell']('echo a | tr a b') | json }}
          - {{ salt['cmd.run'](['echo', 'c  d']) | json }}

environ:
  run: [state.sls case]
  sls: |
    ONE: {environ.setenv: [value: "1"]}
    again: {environ.setenv: [name: ONE, value: "1"]}
    several: {environ.setenv: [value: {TWO: "2", THREE: "3"}]}
    THREE: {environ.setenv: [value: False, false_unsets: True]}
    echo $ONE $TWO ${THREE-unset}: cmd.run
    NUMBER: {environ.setenv: [value: 4]}

environ-dry-run:
  differs: Salt's dry run is True although it lists a change.
  ours:
    /0/states/0/result: null
  run: [state.sls case test=True]
  says: [will be changed]
  sls: |
    ONE: {environ.setenv: [value: "1"]}

environ-functions:
  run:
    - environ.get NO_SUCH_VARIABLE
    - environ.item '[NO_SUCH_VARIABLE]' default=x
    - environ.has_value PATH
    - environ.setval A b
    - "environ.setenv '{A: b, C: False}'"

list-for-the-shell:
  run:
    - "cmd.run '[\"echo a | tr a b\"]' python_shell=True"
    - "cmd.shell '[\"echo $((1 + 2))\"]'"
    - "cmd.run '[echo, \"a | b\"]' python_shell=False"
longer-list-for-the-shell:
  run: "cmd.run '[echo, kept]' python_shell=True"
  says: [kept]
  differs: Salt gives the shell the first word alone to run.
  ours:
    /0/return: "kept"

script-saved-on-windows:
  setup: printf '\357\273\277#!/bin/sh\r\nif true; then\r\n  echo fine\r\nfi\r\n' >@ROOT@/salt/saved.sh
  run: cmd.script salt://saved.sh
  differs: Salt cannot run it.
  ours: {/0: {exit: 0, return: {retcode: 0, stdout: fine, stderr: ""}}}

output-encoding:
  run: state.sls case
  sls: |
    printf 'caf\351': {cmd.run: [output_encoding: latin-1]}
