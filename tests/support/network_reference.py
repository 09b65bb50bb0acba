"""What timm computes for one picture. With timm installed, run this module to record it again."""

from pathlib import Path

import numpy as np

RECORDED = Path(__file__).parents[1] / "fixtures/network/timm-mobilenetv3.npy"


def picture():
    """BGR waves and stripes at several scales, from integers alone."""
    y, x, channel = np.ogrid[:160, :160, 1:4]
    return ((x * x * channel + y * (x + 40 * channel)) // 50 % 200 + x // 9 % 2 * 55).astype("u1")


if __name__ == "__main__":
    import timm
    import torch

    model = timm.create_model("mobilenetv3_large_100.ra_in1k", pretrained=True, features_only=True)
    mean, deviation = model.pretrained_cfg["mean"], model.pretrained_cfg["std"]
    values = torch.tensor((picture()[..., ::-1] / 255 - mean) / deviation, dtype=torch.float32)
    with torch.inference_mode():
        maps = model.eval()(values.permute(2, 0, 1)[None])[2:]
    parts = [(each.mean((2, 3)), each.std((2, 3), correction=0)) for each in maps]
    np.save(RECORDED, torch.cat([part for pair in parts for part in pair], 1)[0].numpy())
