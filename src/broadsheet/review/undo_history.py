"""The undo and redo stacks of a page."""

from dataclasses import dataclass

from broadsheet.errors import UsageError

MAX_UNDO_STEPS = 200

type Snapshot = bytes | None
"""The content of a page's corrections file, or None if there is no such file."""


@dataclass(frozen=True)
class UndoHistory:
    """The current snapshot, and those that undo and redo restore. The top of each stack is its last element."""

    current: Snapshot
    undo_stack: tuple[Snapshot, ...] = ()
    redo_stack: tuple[Snapshot, ...] = ()

    def push(self, snapshot: Snapshot) -> UndoHistory:
        if snapshot == self.current:
            return self
        return UndoHistory(snapshot, (*self.undo_stack, self.current)[-MAX_UNDO_STEPS:])

    def undo(self) -> UndoHistory:
        if not self.undo_stack:
            raise UsageError("There is nothing to undo on this page.")
        return UndoHistory(self.undo_stack[-1], self.undo_stack[:-1], (*self.redo_stack, self.current))

    def redo(self) -> UndoHistory:
        if not self.redo_stack:
            raise UsageError("There is nothing to redo on this page.")
        return UndoHistory(self.redo_stack[-1], (*self.undo_stack, self.current), self.redo_stack[:-1])
