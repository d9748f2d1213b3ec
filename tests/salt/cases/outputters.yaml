# With `--out`, the text itself is compared. Times differ from run to run, so they are turned off or masked.
_defaults:
  config: {state_output_profile: false}
  sls: |
    clean:
      test.succeed_without_changes:
        - name: another name
    changed:
      test.configurable_test_state:
        - changes: true
        - comment: "First line\nSecond line"
    failed:
      test.fail_without_changes: []
    warned:
      test.configurable_test_state:
        - changes: false
        - comment: Careful
        - warnings: [A warning that is long enough to be wrapped at the eightieth column of the terminal.]
  files:
    pillar/top.sls: "base: {'*': [data]}"
    pillar/data.sls: |
      data:
        text: "two\nlines"
        accents: Górecki ✓
        empty: {text: '', list: [], map: {}}
        scalars: [1, 2.5, true, null, '007', 'yes']
        nested: [[a, b], {k: v, l: [1]}, "x\ny"]
        10: number
      results:
        file_|-b_|-/etc/b_|-managed: {name: /etc/b, duration: 120.5, result: true}
        cmd_|-a_|-ls_|-run: {__id__: a, duration: 3.25, result: true}
        test_|-c_|-c_|-nop: {name: a name of many words that goes on for more than the fifty columns allowed, duration: 0.1}

# The output goes to a file, since a failing run's text is not compared.
_to-file: &show $ cat ../out; rm ../out

highstate-full:
  run: [state.sls case --out=highstate --out-file=../out, *show]

highstate-dry-run:
  run: [state.sls case test=True --out=highstate --out-file=../out, *show]

highstate-terse:
  run: [state.sls case --out=highstate --state-output=terse --out-file=../out, *show]

highstate-mixed:
  run: [state.sls case --out=highstate --state-output=mixed --out-file=../out, *show]

highstate-changes:
  run: [state.sls case --out=highstate --state-output=changes --out-file=../out, *show]

highstate-by-id:
  run:
    - state.sls case --out=highstate --state-output=terse_id --out-file=../out
    - *show
    - state.sls case --out=highstate --state-output=full_id --out-file=../out
    - *show

highstate-not-verbose:
  run: [state.sls case --out=highstate --state-verbose=False --out-file=../out, *show]

highstate-options-in-configuration:
  config:
    state_output_profile: false
    state_output: filter
    state_output_terse: 'True'
    state_output_exclude: 'False'
    state_output_pct: true
    state_tabular: true
  run: [state.sls case --out=highstate --out-file=../out, *show]

highstate-with-times:
  config: {}
  run:
    - state.sls case --out=highstate --state-output=changes --out-file=../out
    - $ sed -E 's/[0-9]{2}:[0-9:.]+/TIME/; s/ +[0-9.]+ m?s$/ DURATION/' ../out

highstate-on-standard-output:
  sls: "a: test.succeed_with_changes"
  run: state.sls case --out=highstate

highstate-that-failed-to-compile:
  differs: We look in `user` too, and say so.
  ours:
    /1/text: "local:\n    Data failed to compile:\n----------\n    No matching sls found for 'nosuch' in env 'base'\nIt is not in env 'user' either.\n"
  run: [state.sls nosuch --out=highstate --out-file=../out, *show]

highstate-with-no-top:
  run: [state.highstate --out=highstate --out-file=../out, *show]

# A stock dom0 has `output: highstate`.
highstate-leaves-other-functions-to-nested:
  run:
    - test.ping --out=highstate
    - pillar.get data:scalars --out=highstate

nested:
  run:
    - pillar.get data --out=nested
    - pillar.get data:text --out=nested
    - pillar.get data:nested --out=nested
    - pillar.get nosuch --out=nested
    - pillar.get nosuch default=None --out=nested

json:
  run:
    - pillar.get data --out=json --out-file=../out
    - *show
    - pillar.get data --out=json --out-indent=-1 --out-file=../out
    - *show
    - pillar.get data:nested --out=json --out-indent=2 --out-file=../out
    - *show

yaml:
  run:
    - pillar.get data --out=yaml
    - pillar.get data:nested --out=yaml --out-indent=4
    - pillar.get data:scalars --out=yaml --out-indent=-1
    - test.ping --out=yaml

txt:
  run:
    - pillar.get data:text --out=txt
    - pillar.get data:scalars --out=txt
    - test.ping --out=txt

quiet:
  run:
    - pillar.get data --out=quiet
    - state.sls case --out=quiet
