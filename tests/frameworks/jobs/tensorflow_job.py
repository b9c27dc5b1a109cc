"""Leaks, runs a graph and runs out of memory on one device. Prints TensorFlow's own counters."""

import json
import sys

import tensorflow as tf

MIB = 1 << 20
device = sys.argv[1]
if device.startswith("GPU"):
    for gpu in tf.config.list_physical_devices("GPU"):
        tf.config.experimental.set_memory_growth(gpu, True)


def floats(size):
    return tf.fill([size // 1024, 256], 1.0)


@tf.function
def graph(x):
    return tf.add(tf.multiply(x, x, name="square"), x, name="total")


def try_to_allocate(size):
    try:
        floats(size)
    except tf.errors.ResourceExhaustedError:
        return False
    return True


with tf.device(device):
    kept = []
    for step in range(8):
        scratch = floats((step + 1) * MIB + 1024)
        kept.append(floats(3 * MIB))
    result = graph(scratch)
    floats(64 * MIB)
    counters = tf.config.experimental.get_memory_info(device)
    assert not try_to_allocate(1 << 40)
print(json.dumps(counters))
