"""Synthesized sound effects. Without an audio device they are silent."""

from enum import Enum, auto

import numpy as np
import pygame

_SAMPLE_RATE = 44_100
_ATTACK_SECONDS = 0.002
_AMPLITUDE = 4500


class Sound(Enum):
    MOVE = auto()
    CAPTURE = auto()
    GAME_END = auto()


# Each note is a start time in seconds, a frequency in hertz and a decay time in seconds.
_NOTES = {
    Sound.MOVE: ((0, 190, 0.018), (0, 520, 0.008)),
    Sound.CAPTURE: ((0, 260, 0.016), (0, 900, 0.006), (0.045, 170, 0.02)),
    Sound.GAME_END: ((0, 392, 0.09), (0.11, 523, 0.14)),
}


def _synthesize_samples(sound: Sound) -> bytes:
    samples = np.zeros(_SAMPLE_RATE * 3 // 4)
    for start_time, frequency, decay_time in _NOTES[sound]:
        times = np.maximum(np.arange(len(samples)) / _SAMPLE_RATE - start_time, 0)
        envelope = np.exp(-times / decay_time) * np.minimum(times / _ATTACK_SECONDS, 1)
        samples += np.sin(2 * np.pi * frequency * times) * envelope
    return (samples * _AMPLITUDE).astype(np.int16).tobytes()


class SoundPlayer:
    def __init__(self) -> None:
        self._buffers: dict[Sound, pygame.mixer.Sound] = {}

    def open_device(self) -> None:
        """Open the audio device. This can block, so call it on a background thread."""
        try:
            pygame.mixer.init(_SAMPLE_RATE, -16, 1, allowedchanges=0)
            self._buffers = {
                sound: pygame.mixer.Sound(buffer=_synthesize_samples(sound)) for sound in Sound
            }
        except pygame.error, NotImplementedError:
            self._buffers = {}

    def play_sound(self, sound: Sound) -> None:
        if sound in self._buffers:
            self._buffers[sound].play()
