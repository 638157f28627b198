"""wgpu with no word of kerf: 30 launches of one kernel and 10 of another."""

import numpy as np
import wgpu

device = wgpu.gpu.request_adapter_sync().request_device_sync()
module = device.create_shader_module(
    code="""
@group(0) @binding(0) var<storage, read_write> x: array<i32>;
@compute @workgroup_size(64) fn add(@builtin(global_invocation_id) i: vec3u) { x[i.x] += 1; }
@compute @workgroup_size(64) fn halve(@builtin(global_invocation_id) i: vec3u) { x[i.x] /= 2; }"""
)
buffer = device.create_buffer_with_data(
    data=np.arange(256, dtype=np.int32), usage=wgpu.BufferUsage.STORAGE | wgpu.BufferUsage.COPY_SRC
)
add, halve = (
    device.create_compute_pipeline(layout="auto", compute={"module": module, "entry_point": name})
    for name in ("add", "halve")
)


def launch(*kernels):
    encoder = device.create_command_encoder()
    commands = encoder.begin_compute_pass()
    for kernel in kernels:
        entries = [{"binding": 0, "resource": {"buffer": buffer}}]
        group = device.create_bind_group(layout=kernel.get_bind_group_layout(0), entries=entries)
        commands.set_pipeline(kernel)
        commands.set_bind_group(0, group)
        commands.dispatch_workgroups(4)
    commands.end()
    device.queue.submit([encoder.finish()])


if __name__ == "__main__":
    for _ in range(10):
        launch(add, add, add, halve)
    print(np.frombuffer(device.queue.read_buffer(buffer), np.int32).sum())
