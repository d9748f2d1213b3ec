"""Stands in for the Qubes `qvm` module on Salt's side, on a host whose only qube is dom0."""


class Status:
    """What `qvm.check` returns."""

    def __init__(self, passed: bool) -> None:
        self._passed = passed

    def __bool__(self) -> bool:
        return self._passed

    def passed(self) -> bool:
        """Whether the check holds."""
        return self._passed

    def failed(self) -> bool:
        """Whether the check does not hold."""
        return not self._passed


def check(vmname: str, *checks: str, **_options: object) -> Status:
    """Whether the qube exists, or with `missing`, whether it does not."""
    return Status((vmname == "dom0") != ("missing" in checks))
