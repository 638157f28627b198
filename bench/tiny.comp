#version 450
layout(local_size_x = 1) in;
layout(binding = 0) buffer Data { uint counter; };

void main() { counter += 1; }
