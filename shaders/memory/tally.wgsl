// Ends every compute pass, and so proves that the pass ran: see `gpu/tally.rs`.
@group(0) @binding(0) var<storage, read_write> tally: u32;

@compute @workgroup_size(1)
fn main() {
    tally += {{ step }}u;
}
