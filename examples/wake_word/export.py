"""Trains the wake word on synthetic speech, exports it, and writes streams to calibrate and to test it with.

Needs PyTorch and the program espeak-ng: python export.py FOLDER
"""

import io
import random
import subprocess
import sys
import wave
from pathlib import Path

import numpy as np
import torch
from model import CHUNK, CHUNKS_HEARD, HOP, RATE, WINDOW, WakeWord
from torch import Tensor, nn

WORD = "computer"
OTHER_WORDS = """complete potato water together remember camera number later morning kitchen music company tomorrow
good yellow volume after weather banana hello contain further seven monitor printer important"""
TRAINING_VOICES = ["m1", "m2", "m3", "m4", "m6", "f1", "f2", "f3", "f5"]
TEST_VOICES = ["m5", "m7", "f4"]
HEARD = CHUNKS_HEARD * CHUNK + WINDOW - HOP
STEPS, BATCH = 400, 32


def say(word: str, voices: list[str]) -> Tensor:
    voice = f"{random.choice(['en-us', 'en-gb'])}+{random.choice(voices)}"
    manner = ["-s", str(random.randint(140, 200)), "-p", str(random.randint(25, 75))]
    spoken = subprocess.run(
        ["espeak-ng", "-z", "-v", voice, *manner, "--stdout", word], capture_output=True, check=True
    )
    with wave.open(io.BytesIO(spoken.stdout)) as file:
        samples = torch.from_numpy(np.frombuffer(file.readframes(10 * RATE), np.int16) / 32768).float()
        samples = nn.functional.interpolate(samples[None, None], scale_factor=RATE / file.getframerate(), mode="linear")
    return samples[0, 0] / samples.abs().max()


def with_noise(audio: Tensor) -> Tensor:
    return audio * random.uniform(0.3, 0.9) + torch.randn_like(audio) * random.uniform(0, 0.02)


def excerpt(before: Tensor, word: Tensor, after: int) -> Tensor:
    """What the model has heard, so many samples after the word's end."""
    audio = torch.cat([torch.zeros(HEARD), before, torch.zeros(random.randint(0, RATE // 2)), word, torch.zeros(RATE)])
    end = len(audio) - RATE + after
    return with_noise(audio[end - HEARD : end])


def train(model: WakeWord) -> None:
    words = [say(WORD, TRAINING_VOICES) for _ in range(100)]
    others = [say(word, TRAINING_VOICES) for word in OTHER_WORDS.split() for _ in range(8)]
    labels = (torch.arange(BATCH) < BATCH // 4).float().view(-1, 1)
    optimizer = torch.optim.AdamW(model.parameters(), 2e-3, weight_decay=0.1)
    for _ in range(STEPS):
        batch = [excerpt(random.choice(others), random.choice(words), random.randint(0, 2 * CHUNK)) for _ in range(8)]
        while len(batch) < BATCH:
            batch.append(excerpt(random.choice(others), random.choice(others), random.randint(-RATE // 2, RATE)))
        frames = model.log_mel(torch.stack(batch))
        scores = torch.cat([model.listen(model.summarize(frames)), model.check(frames)], 1)
        optimizer.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(scores, labels.expand(-1, 2)).backward()
        optimizer.step()


def stream(count: int, voices: list[str]) -> tuple[Tensor, list[int]]:
    """Chunks of audio in which every third word is the wake word, and the chunks in which those end."""
    parts, ends = [torch.zeros(RATE)], []
    for index in range(count):
        word = say(WORD if index % 3 == 1 else random.choice(OTHER_WORDS.split()), voices)
        if index % 3 == 1:
            ends.append((sum(map(len, parts)) + len(word)) // CHUNK)
        parts.append(with_noise(torch.cat([word, torch.zeros(RATE // 2)])))
    audio = torch.cat(parts)
    return audio[: len(audio) // CHUNK * CHUNK].view(-1, 1, CHUNK), ends


def main(folder: Path) -> None:
    random.seed(0)
    torch.manual_seed(0)
    model = WakeWord()
    train(model)
    model.eval().requires_grad_(False)
    folder.mkdir(parents=True, exist_ok=True)
    torch.export.save(torch.export.export(model, (torch.zeros(1, CHUNK),)), folder / "wake_word.pt2")

    np.savez(folder / "calibration.npz", audio=stream(18, TRAINING_VOICES)[0].numpy())
    audio, ends = stream(30, TEST_VOICES)
    np.savez(folder / "test.npz", audio=audio.numpy())
    exported = torch.export.load(folder / "wake_word.pt2").module()
    np.savez(folder / "expected.npz", probabilities=torch.stack([exported(chunk) for chunk in audio]), ends=ends)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
