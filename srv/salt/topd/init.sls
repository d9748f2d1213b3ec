# Gives dom0 a state on a fresh system, so that its first highstate has something to report.
topd-always-passes:
  test.succeed_without_changes:
    - name: topd
