"""Can DRCM tell our encoder's streams from the ITU-T reference encoder's, on the same speech?

python -m benchmarks.likeness
"""

import tempfile
from pathlib import Path

import stegvox
from benchmarks.speakers import DATA, speakers
from stegvox.data.splits import split
from stegvox.g729.encoder import encode_samples

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for name, samples in speakers().items():
            stegvox.write_stream(encode_samples(samples), Path(folder, f"{name}.g729"))
        clips = stegvox.import_dataset(DATA / "g729/reference-encoded", folder)
    training, test = split(clips, [0.75, 0.25], seed=0)
    print(stegvox.evaluate(stegvox.train(training, model="drcm"), test))
