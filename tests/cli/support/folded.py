"""The stacks of a recording, as `report --format folded` gives them."""

import re
from collections import Counter


class Stacks:
    def __init__(self, machine):
        lines = machine.run("bpfpmu report --format folded").stdout.splitlines()
        self.weights = Counter()
        for stack, _, weight in (line.rpartition(" ") for line in lines):
            # Without the task's name, and the inlined functions, which have no frames.
            self.weights[re.sub(r";[^;]*_\[i\]", "", stack).partition(";")[2]] += int(weight)

    def matching(self, pattern):
        return [stack for stack in self.weights if re.search(pattern, stack)]

    def share(self, pattern, of=""):
        """Of the weight of the stacks that match `of`, which must be some."""
        chosen = self.matching(of)
        assert chosen, f"no stack matches {of}:\n" + "\n".join(self.weights)
        return (sum(self.weights[stack] for stack in chosen if re.search(pattern, stack))
                / sum(self.weights[stack] for stack in chosen))

    def assert_all(self, of, pattern):
        """Some stacks match `of`, and all of those match `pattern`."""
        self.share(pattern, of)
        wrong = [stack for stack in self.matching(of) if not re.search(pattern, stack)]
        assert not wrong, f"these don't match {pattern}:\n" + "\n".join(wrong)
