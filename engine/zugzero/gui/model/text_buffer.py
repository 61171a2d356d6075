"""Editable text with a cursor, a selection and an undo history."""

import re

_WORD = re.compile(r"\w+")
_TOKEN = re.compile(r"\w+|\s+|.")


class TextBuffer:
    """One paragraph. The selection is the text between the indices `anchor` and `cursor`."""

    def __init__(self, text: str = "", max_length: int = 4096) -> None:
        self._max_length = max(max_length, len(text))
        self.reset_text(text)

    def reset_text(self, text: str) -> None:
        """Replace the text, move the cursor to its end and clear the history."""
        self.text = text
        self.anchor = self.cursor = len(text)
        self._undo_stack: list[tuple[str, int, int]] = []
        self._redo_stack: list[tuple[str, int, int]] = []

    @property
    def selection(self) -> tuple[int, int]:
        return min(self.anchor, self.cursor), max(self.anchor, self.cursor)

    @property
    def selected_text(self) -> str:
        return self.text[slice(*self.selection)]

    def move_cursor(self, index: int, *, extend_selection: bool = False) -> None:
        self.cursor = min(max(index, 0), len(self.text))
        if not extend_selection:
            self.anchor = self.cursor

    def select_range(self, start: int, end: int) -> None:
        self.anchor, self.cursor = start, end

    def select_word(self, index: int) -> None:
        for token in _TOKEN.finditer(self.text):
            if token.start() <= index:
                self.select_range(*token.span())

    def find_boundary(self, direction: int, *, by_word: bool) -> int:
        """Return the index one character or word before (-1) or after (1) the cursor."""
        if not by_word:
            return self.cursor + direction
        if direction > 0:
            word = _WORD.search(self.text, self.cursor)
            return word.end() if word else len(self.text)
        return max((word.start() for word in _WORD.finditer(self.text, 0, self.cursor)), default=0)

    def replace_selection(self, text: str) -> None:
        """Insert `text`, with white space as spaces, truncated to the maximum length."""
        start, end = self.selection
        text = text[: max(self._max_length - len(self.text) + end - start, 0)]
        text = "".join(filter(str.isprintable, re.sub(r"\r\n|\s", " ", text)))
        if text or start < end:
            self._undo_stack.append((self.text, self.anchor, self.cursor))
            self._redo_stack.clear()
            self.text = self.text[:start] + text + self.text[end:]
            self.move_cursor(start + len(text))

    def delete_text(self, direction: int, *, by_word: bool) -> None:
        """Delete the selection or, if it is empty, a character or a word beside the cursor."""
        if not self.selected_text:
            self.move_cursor(self.find_boundary(direction, by_word=by_word), extend_selection=True)
        self.replace_selection("")

    def undo_edit(self) -> None:
        if self._undo_stack:
            self._redo_stack.append((self.text, self.anchor, self.cursor))
            self.text, self.anchor, self.cursor = self._undo_stack.pop()

    def redo_edit(self) -> None:
        if self._redo_stack:
            self._undo_stack.append((self.text, self.anchor, self.cursor))
            self.text, self.anchor, self.cursor = self._redo_stack.pop()
