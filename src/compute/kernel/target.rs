use super::{ImageSize, Method};
use crate::math::budget;

/// What planning needs to know of a device. It is plain data, so plans are made with no GPU.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub class: Class,
    pub f16: bool,
    pub matrices: Option<Matrices>,
    /// The bytes of one storage buffer.
    pub max_binding: usize,
    pub max_image_side: usize,
    pub max_3d_image_side: usize,
    pub max_image_layers: usize,
    /// Along each axis of a dispatch.
    pub max_workgroups: usize,
    pub max_workgroup_bytes: usize,
    /// Where the device has several, the one nearest to 32.
    pub subgroup_size: usize,
    /// Turns of all the loops of one invocation. lavapipe silently ends them after 65,535.
    pub max_iterations: usize,
    /// Of one submission, as `plan/load.rs` counts it: a fifth of a second on a slow GPU of its class.
    pub max_cost: usize,
    /// The bytes that all the results of one graph may take.
    pub memory_budget: usize,
    /// Used for every convolution, in place of the rule's tile or the device's winner.
    pub method: Option<Method>,
    /// Keeps `auto` on a software driver, where it would otherwise run natively.
    pub shaders_only: bool,
}

/// Matrix units that multiply square matrices of f16 and sum in f32.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Matrices {
    pub side: usize,
    /// The invocations of a subgroup, which hold one matrix between them.
    pub lanes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Class {
    Discrete,
    Integrated,
    /// A driver that runs on the CPU, such as lavapipe.
    Software,
}

impl Target {
    pub fn new(class: Class, f16: bool, limits: &wgpu::Limits) -> Self {
        let binding = limits.max_storage_buffer_binding_size.min(limits.max_buffer_size);
        Self {
            class,
            f16,
            // Shaders count bytes in 32 bits.
            max_binding: binding.min(i32::MAX as u64) as usize,
            max_image_side: limits.max_texture_dimension_2d as usize,
            max_3d_image_side: limits.max_texture_dimension_3d as usize,
            max_image_layers: limits.max_texture_array_layers as usize,
            max_workgroups: limits.max_compute_workgroups_per_dimension as usize,
            max_workgroup_bytes: limits.max_compute_workgroup_storage_size as usize,
            subgroup_size: 32,
            max_iterations: 60_000,
            max_cost: match class {
                Class::Discrete => 200_000_000_000,
                Class::Integrated => 40_000_000_000,
                // No system resets it.
                Class::Software => usize::MAX,
            },
            memory_budget: budget::MAX_RESULTS,
            method: None,
            shaders_only: false,
            matrices: None,
        }
    }

    /// Whether `auto` runs on the CPU's own vector instructions.
    pub fn is_native(&self) -> bool {
        self.class == Class::Software && !self.shaders_only && self.method.is_none()
    }

    /// The same with `bytes` for results, if the device takes its memory from the system's.
    pub fn sharing_memory(self, bytes: usize) -> Self {
        if self.class == Class::Discrete {
            return self;
        }
        Self {
            memory_budget: self.memory_budget.min(bytes),
            // A band's scratch buffers are not in the budget, so they must be small beside it.
            max_binding: self.max_binding.min((bytes / 4).max(128 << 20)),
            ..self
        }
    }

    /// The most width, height and depth for an image of this kind.
    pub fn max_sides_of(&self, image: ImageSize) -> [usize; 3] {
        match image.depth {
            Some(_) if !image.is_array => [self.max_3d_image_side; 3],
            _ => [self.max_image_side, self.max_image_side, self.max_image_layers],
        }
    }

    /// About as many multiply-adds as the device does in one frame of the window.
    pub fn operations_per_frame(&self) -> usize {
        match self.class {
            Class::Discrete => 50_000_000_000,
            Class::Integrated => 4_000_000_000,
            Class::Software => 200_000_000,
        }
    }
}

/// The most turns that one channel takes in nested loops over channels and the rows and columns
/// of `taps`. lavapipe counts the turn in which a loop ends, and in that turn enters each inner
/// loop once more: 1×1 takes six.
pub(super) fn turns_over(taps: usize) -> usize {
    3 * taps + 3
}
