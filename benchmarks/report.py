"""Prints each figure with its target. The exit status is 1 if any target was missed."""


class Report:
    def __init__(self) -> None:
        self._missed = 0

    def figure(self, name: str, value: float, unit: str = "", verdict: str = "") -> None:
        shown = f"{value:,.1f} {unit}" if unit else f"{value:.3f}"
        print(f"{name:<52}{shown:>12}   {verdict}".rstrip(), flush=True)

    def at_least(self, name: str, value: float, target: float) -> None:
        self.figure(name, value, verdict=self._verdict(f"at least {target}", value >= target))

    def at_most(self, name: str, value: float, target: float, unit: str = "") -> None:
        self.figure(name, value, unit, self._verdict(f"at most {target}", value <= target))

    def _verdict(self, target: str, met: bool) -> str:
        if met:
            return target
        self._missed += 1
        return f"{target}: MISSED"

    @property
    def exit_status(self) -> int:
        return 1 if self._missed else 0
