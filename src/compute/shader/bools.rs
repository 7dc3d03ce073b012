//! Gives each `bool` in an array or a struct the four bytes that WGSL and GLSL give it.
//!
//! naga counts one, and writes the strides and offsets that follow into SPIR-V, even for workgroup
//! memory and variables. A driver that heeds them, and stores a `bool` as a word, overlaps neighbours.

use std::collections::HashMap;

use naga::proc::{Alignment, Layouter, TypeLayout};
use naga::{ArraySize, Module, Scalar, TypeInner};

const BYTES: u32 = 4;

/// `module` is valid. No buffer can hold a `bool`, so none of their layouts changes.
pub(super) fn widen(module: &mut Module) {
    let mut usual = Layouter::default();
    usual.update(module.to_ctx()).expect("a valid module has a layout");
    // Of each type that holds a `bool`. A type comes after its parts.
    let mut widened = HashMap::<_, TypeLayout>::new();
    let types: Vec<_> = module.types.iter().map(|(handle, ty)| (handle, ty.clone())).collect();
    for (handle, mut ty) in types {
        let layout = match &mut ty.inner {
            TypeInner::Scalar(Scalar::BOOL) => {
                TypeLayout { size: BYTES, alignment: Alignment::FOUR }
            }
            TypeInner::Vector { size, scalar: Scalar::BOOL } => TypeLayout {
                size: BYTES * u32::from(*size),
                alignment: Alignment::FOUR * Alignment::from(*size),
            },
            TypeInner::Array { base, size: ArraySize::Constant(length), stride }
                if widened.contains_key(base) =>
            {
                *stride = widened[base].to_stride();
                TypeLayout { size: stride.saturating_mul(length.get()), ..widened[base] }
            }
            TypeInner::Struct { members, span }
                if members.iter().any(|member| widened.contains_key(&member.ty)) =>
            {
                let mut whole = TypeLayout { size: 0, alignment: Alignment::ONE };
                for member in members {
                    let own = widened.get(&member.ty).unwrap_or(&usual[member.ty]);
                    member.offset = own.alignment.round_up(whole.size);
                    whole.size = member.offset + own.size;
                    whole.alignment = whole.alignment.max(own.alignment);
                }
                *span = whole.to_stride();
                TypeLayout { size: *span, ..whole }
            }
            _ => continue,
        };
        widened.insert(handle, layout);
        if module.types[handle] != ty {
            module.types.replace(handle, ty);
        }
    }
}
