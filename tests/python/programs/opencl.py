"""PyOpenCL with no word of kerf: 30 launches of one kernel and 10 of another."""

import numpy as np
import pyopencl as cl

queue = cl.CommandQueue(cl.create_some_context(interactive=False))
program = cl.Program(
    queue.context,
    """kernel void add(global int* x) { x[get_global_id(0)] += 1; }
       kernel void halve(global int* x) { x[get_global_id(0)] /= 2; }""",
).build()
values = np.arange(256, dtype=np.int32)
buffer = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values)
add, halve = program.add, program.halve


def launch(kernel):
    kernel(queue, values.shape, (64,), buffer)


if __name__ == "__main__":
    for _ in range(10):
        for kernel in (add, add, add, halve):
            launch(kernel)
    cl.enqueue_copy(queue, values, buffer)
    print(values.sum())
