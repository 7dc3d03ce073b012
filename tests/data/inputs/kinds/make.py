"""Writes the files in this folder, and their right values to manifest.json.

Needs numpy, pillow, tifffile and imagecodecs. Run it from this folder.
"""

import io
import json

import numpy as np
import tifffile
from PIL import Image, ImageOps

rng = np.random.default_rng(1)
H, W = 3, 5
cases = {}


def expect(name, values, tolerance=1e-6):
    values = np.asarray(values, np.float32)
    shape = (1,) * (4 - values.ndim) + values.shape
    flat = [float(f"{value:.8g}") for value in values.ravel()]
    cases[name] = {"shape": shape, "values": flat, "tolerance": tolerance}


def levels(dtype, *shape):
    info = np.iinfo(dtype)
    return rng.integers(info.min, info.max, shape, dtype, endpoint=True)


def chw(values):
    return np.moveaxis(values, -1, 0)


def tiff(name, stored, values, tolerance=1e-6, **options):
    tifffile.imwrite(name + ".tif", stored, metadata=None, **options)
    expect(name + ".tif", values, tolerance)


for dtype in "u1 u4 u8 i1 i2 i4".split():
    a = levels(dtype, H, W)
    tiff(dtype, a, a / np.iinfo(dtype).max)
for dtype in "f2 f8".split():
    a = rng.normal(0, 50, (H, W)).astype(dtype)
    tiff(dtype, a, a)
grey, rgb, rgba = levels("u2", H, W), levels("u2", H, W, 3), levels("u1", H, W, 4)
tiff("big_endian_lzw", grey, grey / 65535, byteorder=">", compression="lzw", predictor=True)
tiff("bigtiff_white_is_zero", grey, 1 - grey / 65535, bigtiff=True, photometric="miniswhite")
tiff("planar", chw(rgb), chw(rgb) / 65535, photometric="rgb", planarconfig="separate", rowsperstrip=2)
tiff("planar_tiled", chw(rgb), chw(rgb) / 65535, photometric="rgb", planarconfig="separate", tile=(16, 16), compression="zlib")
tiff("planar_alpha", chw(rgba), chw(rgba)[:3] / 255, photometric="rgb", planarconfig="separate", extrasamples=[2])
tiff("rgb_extra", rgba, chw(rgba) / 255, photometric="rgb", extrasamples=[0], compression="lzw", predictor=True)
tiff("grey_alpha", rgba[..., :2], rgba[..., 0] / 255, photometric="minisblack", extrasamples=[2])
tiff("white_is_zero_alpha", rgba[..., :2], 1 - rgba[..., 0] / 255, photometric="miniswhite", extrasamples=[2], byteorder=">")
tiff("four_bands", rgba, chw(rgba) / 255, photometric="minisblack", planarconfig="contig", extrasamples=[0, 0, 0])
tiff("cmyk", rgba, (1 - chw(rgba)[:3] / 255) * (1 - rgba[..., 3] / 255), photometric="separated")
tiff("rotated", grey, np.rot90(grey, -1) / 65535, extratags=[(274, "H", 1, 6)])
tiff("pages", np.stack([grey, grey // 2]), grey / 65535, photometric="minisblack")
bits = rng.integers(0, 2, (H, 11)).astype(bool)
tiff("one_bit", bits, ~bits, photometric="miniswhite")
tiff("four_bits", rgba[..., 0] >> 4, (rgba[..., 0] >> 4) / 15, bitspersample=4)
palette = np.repeat(levels("u2", 3, 8), 32, axis=1)
tiff("palette", rgba[..., 0], palette[:, rgba[..., 0]] / 65535, photometric="palette", colormap=palette)
flat = np.full((H, W, 3), (200, 90, 40), "u1")
tiff("jpeg", flat, chw(flat) / 255, 0.02, compression="jpeg", photometric="rgb")

for white in (100, 4095):
    a = rng.integers(0, white, (H, W), endpoint=True)
    with open(f"maxval_{white}.pgm", "wb") as file:
        file.write(b"P5 %d %d %d\n" % (W, H, white) + a.astype("u1" if white < 256 else ">u2").tobytes())
    expect(f"maxval_{white}.pgm", a / white)
with open("plain.ppm", "w") as file:
    file.write("P3\n# typed\n2 1\n7\n0 1 2 3 5 7\n")
expect("plain.ppm", np.array([[[0, 3]], [[1, 5]], [[2, 7]]]) / 7)

for name, mode, stored in [("grey.bmp", "L", rgba[..., 0]), ("grey_alpha.png", "LA", rgba[..., :2]), ("colour.tga", "RGB", rgba[..., :3])]:
    Image.fromarray(np.ascontiguousarray(stored)).save(name)
    expect(name, (chw(stored) if mode == "RGB" else rgba[..., 0]) / 255)
for orientation in range(2, 9):
    name, exif = f"orientation_{orientation}.png", Image.Exif()
    exif[274] = orientation
    Image.fromarray(rgba[..., 0]).save(name, exif=exif)
    expect(name, np.asarray(ImageOps.exif_transpose(Image.open(name))) / 255)

buffer = io.BytesIO()
Image.fromarray(flat).save(buffer, "jpeg", quality=95, subsampling=1)
jpeg = buffer.getvalue()
with open("webcam.mjpeg", "wb") as file:
    file.write(b"\xff\xd8" + jpeg[jpeg.index(b"\xff\xdb") : jpeg.index(b"\xff\xc4")] + jpeg[jpeg.index(b"\xff\xda") :])

frames = [Image.new("RGB", (8, 6), (level, 0, 255 - level)) for level in range(0, 250, 50)]
for name in ("five_frames.gif", "five_frames.png", "five_frames.webp"):
    frames[0].save(name, save_all=True, append_images=frames[1:], duration=20, loop=0, lossless=True)


def npy(name, stored, values=None):
    np.save(name, stored)
    expect(name + ".npy", stored if values is None else values)


for name, dtype in [("i1", "i1"), ("i2_big", ">i2"), ("u2", "u2"), ("i4", "i4"), ("u4", "u4"), ("u8_big", ">u8")]:
    npy(name, levels(dtype.lstrip(">"), 2, 3).astype(dtype))
npy("bool", bits)
npy("scalar", np.float64(2.5))
npy("vector", np.arange(4.0))
npy("five_axes", np.arange(6.0).reshape(1, 1, 1, 2, 3), np.arange(6.0).reshape(2, 3))
npy("fortran_4d", np.asfortranarray(np.arange(48, dtype=">f2").reshape(2, 3, 4, 2)))
with open("version_2.npy", "wb") as file:
    np.lib.format.write_array(file, np.eye(2), version=(2, 0))
expect("version_2.npy", np.eye(2))
np.savez_compressed("two_arrays", weight=np.eye(3), bias=np.arange(3))
expect("two_arrays.npz:bias", np.arange(3))
np.save("long_double", np.array([1.5, -0.1, 0, np.inf], np.longdouble))
np.save("complex", np.ones(2, np.complex64))

with open("manifest.json", "w") as file:
    file.write("{\n" + ",\n".join(f"{json.dumps(name)}: {json.dumps(case)}" for name, case in cases.items()) + "\n}\n")
