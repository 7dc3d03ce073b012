//! All integration tests, as one program: it links once and shares one GPU device.

mod diagnose;
mod fixture;
mod golden;
mod kernels;
mod shaders;
mod sources;
