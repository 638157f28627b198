// Lets Stream::launch_chunked send each tile of one running launch as it ends. End the kernel's
// parameters with KERF_TILES. See docs/distributed.md.
#ifndef KERF_TILES_CL
#define KERF_TILES_CL

#define KERF_TILES volatile global uint *kerf_tile_counts, volatile global uint *kerf_tile_flags

// Takes the group's index plus `first_group`, which may go on past the last tile.
#define KERF_TILE(index) ((uint)(index) % kerf_tile_counts[0])

// Every thread of the group has to come here, after its last write.
#define KERF_TILE_DONE(tile)                                                      \
  do {                                                                            \
    barrier(CLK_GLOBAL_MEM_FENCE);                                                \
    if ((get_local_id(0) | get_local_id(1) | get_local_id(2)) == 0 &&             \
        atomic_inc(&kerf_tile_counts[2 + (tile)]) + 1 == kerf_tile_counts[1]) {   \
      mem_fence(CLK_GLOBAL_MEM_FENCE);                                            \
      atomic_xchg(&kerf_tile_flags[tile], 1u);                                    \
    }                                                                             \
  } while (0)

#endif
