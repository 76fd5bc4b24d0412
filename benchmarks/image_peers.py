"""The peers' side of images.py, which runs this in their own environment."""

import json
import os
import sys
import time
from pathlib import Path

CORES, BATCH = len(os.sched_getaffinity(0)), 64


def best_rate(epoch):
    rates = []
    for _ in range(3):
        start = time.perf_counter()
        rates.append(epoch() / (time.perf_counter() - start))
    return max(rates)


def torchvision(folder, jitter):
    """On tensors, with the files already in memory."""
    import torch
    from torchvision.io import decode_jpeg, read_file
    from torchvision.transforms import v2

    files = [read_file(str(path)) for path in sorted(Path(folder).glob("*.jpg"))]
    steps = [v2.RandomResizedCrop(224), v2.RandomHorizontalFlip()] + [
        v2.ColorJitter(0.4, 0.4, 0.4)
    ] * int(jitter)
    transform = v2.Compose(
        [*steps, v2.ToDtype(torch.float32), v2.Normalize([120] * 3, [58] * 3, inplace=True)]
    )

    class Images(torch.utils.data.Dataset):
        def __len__(self):
            return len(files)

        def __getitem__(self, number):
            return transform(decode_jpeg(files[number])), number

    loader = torch.utils.data.DataLoader(
        Images(), BATCH, True, num_workers=CORES, persistent_workers=True
    )
    return best_rate(lambda: sum(len(images) for images, _ in loader))


def dali(folder, jitter):
    """With its decoder that decodes only the crop."""
    from nvidia.dali import fn, pipeline_def

    @pipeline_def(batch_size=BATCH, num_threads=CORES, device_id=None)
    def graph():
        data, labels = fn.readers.caffe2(path=f"{folder}/lmdb", random_shuffle=True, name="reader")
        images = fn.resize(
            fn.decoders.image_random_crop(data, random_area=[0.08, 1]), size=[224, 224]
        )
        if int(jitter):
            amounts = {
                key: fn.random.uniform(range=[0.6, 1.4])
                for key in ("saturation", "brightness", "contrast")
            }
            images = fn.color_twist(images, **amounts)
        return fn.crop_mirror_normalize(
            images, mean=120, std=58, mirror=fn.random.coin_flip()
        ), labels

    pipeline = graph()
    return best_rate(
        lambda: sum(len(pipeline.run()[0]) for _ in range(pipeline.epoch_size("reader") // BATCH))
    )


def first_record(reader, path, **options):
    from nvidia.dali import fn, pipeline_def

    graph = pipeline_def(lambda: tuple(getattr(fn.readers, reader)(path=path, **options)))
    return [
        output.at(0).ravel().tolist()
        for output in graph(batch_size=1, num_threads=1, device_id=None).run()
    ]


if __name__ == "__main__":
    tasks = {
        "torchvision": torchvision,
        "dali": dali,
        "caffe": lambda path: first_record("caffe", path),
        "caffe2": lambda path: first_record("caffe2", path, additional_inputs=2),
    }
    print(json.dumps(tasks[sys.argv[1]](*sys.argv[2:])))
