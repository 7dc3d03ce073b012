//! All integration tests, as one program: it links once and shares one GPU device.

mod cli;
mod debug;
mod diagnose;
mod fixture;
mod glue;
mod golden;
mod help;
mod kernels;
mod lessons;
mod networks;
mod own_kernels;
mod scenes;
mod shaders;
mod sources;
mod window;
