"""Drives the window through mouse and key events."""

import time

import chess
import pygame

from zugzero.gui.app import App

TIMEOUT_SECONDS = 300  # only distinguishes a deadlock from a slow machine


class Driver:
    def __init__(self):
        self.app = App()
        pygame.event.clear()
        self.post_event(pygame.MOUSEMOTION, pos=(0, 0))

    def restart_app(self):
        self.app.close()
        self.__init__()

    @property
    def session(self):
        return self.app.screen.session

    @property
    def engine(self):
        return self.app.screen.engine

    @property
    def labels(self):
        """The labels of everything that can be clicked."""
        return [target.label for target in self.app.ui.targets]

    @property
    def mainline(self):
        nodes = self.session.tree.root.get_mainline()[1:]
        return [node.parent.position.move_name(node.move) for node in nodes]

    def post_event(self, event_type, **attributes):
        pygame.event.post(pygame.Event(event_type, attributes))
        self.app.run_frame()
        if self.app.is_busy:
            self.wait_until(lambda: not self.app.is_busy)

    def wait_until(self, condition):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.01)
            self.app.run_frame()

    def wait_for_review(self):
        self.wait_until(lambda: self.engine.review and self.engine.review.is_complete)

    def drag_mouse(self, start, end, button=pygame.BUTTON_LEFT):
        self.post_event(pygame.MOUSEBUTTONDOWN, pos=start, button=button)
        if start != end:
            self.post_event(pygame.MOUSEMOTION, pos=end)
        self.post_event(pygame.MOUSEBUTTONUP, pos=end, button=button)

    def click_point(self, point, button=pygame.BUTTON_LEFT):
        self.drag_mouse(point, point, button)

    def find_target(self, label, index=None):
        """Return the center of the only target with `label`, or of the one at `index`."""
        targets = [target for target in self.app.ui.targets if target.label == label]
        assert len(targets) == 1 or (targets and index is not None), (label, self.labels)
        return targets[index or 0].rect.center

    def click_targets(self, *labels):
        for label in labels:
            self.click_point(self.find_target(label))

    def press_key(self, name, modifiers=0):
        """Send what a keyboard sends: the key, and its character in the same frame."""
        event = pygame.Event(pygame.KEYDOWN, key=pygame.key.key_code(name), mod=modifiers)
        if len(name) == 1 and not modifiers:
            pygame.event.post(event)
            self.type_text(name)
        else:
            self.post_event(event.type, **event.dict)

    def type_text(self, text):
        self.post_event(pygame.TEXTINPUT, text=str(text))

    def submit_text(self, text):
        self.press_key("a", pygame.KMOD_CTRL)
        self.type_text(text)
        self.press_key("return")

    def paste_text(self, text):
        pygame.scrap.put_text(text)
        self.press_key("v", pygame.KMOD_CTRL)

    def get_square_center(self, name):
        return self.app.screen.view.get_square_rect(chess.parse_square(name)).center

    def play_moves(self, names, *, by_dragging=False):
        """Play chess moves, given in UCI notation without promotions."""
        for name in names.split():
            origin, target = self.get_square_center(name[:2]), self.get_square_center(name[2:4])
            if by_dragging:
                self.drag_mouse(origin, target)
            else:
                self.click_point(origin)
                self.click_point(target)

    def click_cell(self, cell_index):
        view = self.app.screen.view
        self.click_point(view.get_cell_rect(view.get_cell(cell_index)).center)
