"""Launches a kernel on NumPy arrays, in steps that `kerf run` can see, and then times it."""

import numpy as np

import kerf

saxpy = kerf.Device("opencl").compile("""
kernel void saxpy(global const float* x, global float* y, float a, uint n) {
  const uint i = get_global_id(0);
  if (i < n) y[i] += a * x[i];
}""")
x, y = np.ones(1 << 20, np.float32), np.zeros(1 << 20, np.float32)
for _ in range(5):
    kerf.step()
    with kerf.scope("update"):
        saxpy.launch(x, y, 2.0, len(y), threads=len(y))
print(y[0])
print(saxpy.benchmark(x, y, 2.0, len(y), threads=len(y)))
