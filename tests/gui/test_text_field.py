import pygame
import pytest
from pygame import KMOD_CTRL, KMOD_SHIFT

MODIFIERS = {"ctrl": KMOD_CTRL, "shift": KMOD_SHIFT}


@pytest.fixture
def field(gui):
    gui.click_targets("Custom…")
    gui.type_text("one two three")
    return gui.app.dialog.field


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("left left x", "one two thrxee"),
        ("home delete end backspace", "ne two thre"),
        ("ctrl+left ctrl+left x", "one xtwo three"),
        ("home ctrl+right x", "onex two three"),
        ("ctrl+backspace home ctrl+delete", " two "),
        ("shift+left shift+left x", "one two thrx"),
        ("ctrl+shift+left left x", "one two xthree"),
        ("ctrl+shift+left ctrl+x home ctrl+v", "threeone two "),
        ("ctrl+a ctrl+c end ctrl+v", "one two threeone two three"),
        ("shift+home delete ctrl+z", "one two three"),
        ("x y ctrl+z ctrl+z ctrl+y", "one two threex"),
    ],
)
def test_keys_edit_the_text(gui, field, keys, expected):
    for key in keys.split():
        *modifiers, name = key.split("+")
        gui.press_key(name, sum(MODIFIERS[modifier] for modifier in modifiers))
    assert field.text == expected


def test_the_mouse_selects_text(gui, field):
    def get_point(prefix):
        ui = gui.app.ui
        return field.rect.left + ui.to_pixels(10) + ui.measure_text(prefix), field.rect.centery

    gui.drag_mouse(get_point("on"), get_point("one two t"))
    assert field.selected_text == "e two t"
    gui.post_event(pygame.MOUSEBUTTONDOWN, pos=get_point("one tw"), button=1, clicks=2)
    assert field.selected_text == "two"


def test_a_long_comment_wraps_and_pasted_control_characters_are_dropped(gui):
    gui.click_targets("Analysis", "Play")
    gui.press_key("c")
    gui.paste_text("a\r\nb\x07 " + "word " * 300 + "x" * 300)
    field = gui.app.dialog.field
    assert field.text.startswith("a b word")
    gui.press_key("up")
    assert 40 < len(field.text) - field.cursor < 100
    gui.press_key("return")
    assert gui.session.node.comment == field.text
