//! All integration tests, as one program: it links once and shares one GPU device.

mod apart;
mod children;
mod cli;
mod debug;
mod devices;
mod diagnose;
mod faulty_drivers;
mod fixture;
mod fuzz;
mod glue;
mod golden;
mod help;
mod kernels;
mod lessons;
mod limits;
mod matrix_units;
mod mutation;
mod networks;
mod non_finite;
mod numbers;
mod own_kernels;
mod scenes;
mod session;
mod shaders;
mod sources;
mod window;
