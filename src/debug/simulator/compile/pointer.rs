//! Pointers, which exist only while compiling, and how types lie in memory.

use naga::{ArraySize, Scalar, ScalarKind, TypeInner, VectorSize};

use super::{Compiler, Result, unsupported};
use crate::debug::simulator::code::{Opcode, Part, Place, Register, Space, Subscript};
use crate::debug::simulator::operation::decode;

#[derive(Clone)]
pub(super) struct Pointer {
    pub variable: usize,
    pub offset: u32,
    pub subscripts: Vec<Subscript>,
    pub label: String,
}

impl Pointer {
    pub(super) fn to(variable: usize, name: &str) -> Self {
        Self { variable, offset: 0, subscripts: Vec::new(), label: name.into() }
    }
}

/// A type whose elements are all alike.
pub(super) struct Sequence {
    pub element: TypeInner,
    /// `None` for the array that fills a buffer.
    pub length: Option<u32>,
    /// In memory. In registers, elements lie one after the other.
    pub stride: u32,
}

impl Compiler<'_> {
    pub(super) fn pointee(&self, pointer: &TypeInner) -> TypeInner {
        match *pointer {
            TypeInner::Pointer { base, .. } => self.ty(base).clone(),
            TypeInner::ValuePointer { size: None, scalar, .. } => TypeInner::Scalar(scalar),
            TypeInner::ValuePointer { size: Some(size), scalar, .. } => {
                TypeInner::Vector { size, scalar }
            }
            _ => pointer.clone(),
        }
    }

    pub(super) fn sequence(&self, ty: &TypeInner) -> Option<Sequence> {
        let (element, length, stride) = match *ty {
            TypeInner::Vector { size, scalar } => {
                (TypeInner::Scalar(scalar), Some(size.into()), scalar.width.into())
            }
            TypeInner::Matrix { columns, rows, scalar } => {
                let stride = u32::from(scalar.width) * if rows == VectorSize::Bi { 2 } else { 4 };
                (TypeInner::Vector { size: rows, scalar }, Some(columns.into()), stride)
            }
            // Each lane of a subgroup holds its share.
            TypeInner::CooperativeMatrix { columns, rows, scalar, .. } => {
                let share = columns as usize * rows as usize / self.code.grid.subgroup_size;
                (TypeInner::Scalar(scalar), Some(share as u32), scalar.width.into())
            }
            TypeInner::Array { base, size: ArraySize::Constant(length), stride } => {
                (self.ty(base).clone(), Some(length.get()), stride)
            }
            TypeInner::Array { base, stride, .. } => (self.ty(base).clone(), None, stride),
            _ => return None,
        };
        Some(Sequence { element, length, stride })
    }

    pub(super) fn scalar_count(&self, ty: &TypeInner) -> usize {
        match (ty, self.sequence(ty)) {
            (TypeInner::Struct { members, .. }, _) => {
                members.iter().map(|member| self.scalar_count(self.ty(member.ty))).sum()
            }
            (_, Some(Sequence { element, length, .. })) => {
                self.scalar_count(&element) * length.unwrap_or(0) as usize
            }
            (TypeInner::Scalar(scalar) | TypeInner::Atomic(scalar), _) => {
                scalar.width.div_ceil(4).into()
            }
            _ => 1,
        }
    }

    /// The bytes of its narrowest scalar.
    pub(super) fn grain(&self, ty: &TypeInner) -> usize {
        match (ty, self.sequence(ty)) {
            (TypeInner::Struct { members, .. }, _) => {
                members.iter().map(|member| self.grain(self.ty(member.ty))).min().unwrap_or(4)
            }
            (_, Some(sequence)) => self.grain(&sequence.element),
            (_, None) => ty.scalar().map_or(4, |scalar| scalar.width.min(4).into()),
        }
    }

    /// Its scalars, as they lie in memory.
    pub(super) fn parts(&self, ty: &TypeInner) -> Result<Vec<Part>> {
        self.reserve(self.scalar_count(ty))?;
        let mut parts = Vec::new();
        let mut add = |inner: &[Part], offset: u32| {
            parts.extend(inner.iter().map(|part| Part { offset: part.offset + offset, ..*part }));
        };
        match (ty, self.sequence(ty)) {
            (TypeInner::Struct { members, .. }, _) => {
                for member in members {
                    add(&self.parts(self.ty(member.ty))?, member.offset);
                }
            }
            (_, Some(Sequence { element, length, stride })) => {
                let element = self.parts(&element)?;
                for index in 0..length.unwrap_or(0) {
                    add(&element, index * stride);
                }
            }
            (
                &(TypeInner::Scalar(Scalar::I64 | Scalar::U64)
                | TypeInner::Atomic(Scalar::I64 | Scalar::U64)),
                _,
            ) => {
                add(&[0, 4].map(|offset| Part { offset, scalar: Scalar::U32 }), 0);
            }
            (&(TypeInner::Scalar(scalar) | TypeInner::Atomic(scalar)), _) => {
                add(&[Part { offset: 0, scalar: supported(scalar)? }], 0);
            }
            _ => return unsupported(format!("a value of the type {ty:?}")),
        }
        Ok(parts)
    }

    /// The scalars before member or element `index` of a value of type `ty`.
    pub(super) fn scalars_before(&self, ty: &TypeInner, index: usize) -> usize {
        match (ty, self.sequence(ty)) {
            (TypeInner::Struct { members, .. }, _) => {
                members[..index].iter().map(|member| self.scalar_count(self.ty(member.ty))).sum()
            }
            (_, sequence) => index * sequence.map_or(0, |it| self.scalar_count(&it.element)),
        }
    }

    fn space(&self, pointer: &Pointer) -> Space {
        self.code.variables[pointer.variable].space
    }

    /// To member or element `index` of what `pointer` points to, which is a `ty`.
    pub(super) fn step_into(
        &self,
        mut pointer: Pointer,
        ty: &TypeInner,
        index: Register,
    ) -> Result<Pointer> {
        let is_private = self.space(&pointer) == Space::Private;
        let known = self.code.constants[index];
        if let (TypeInner::Struct { members, .. }, Some(index)) = (ty, known) {
            let member = &members[index as usize];
            let in_registers = 4 * self.scalars_before(ty, index as usize) as u32;
            pointer.offset += if is_private { in_registers } else { member.offset };
            // A GLSL block need have no name.
            pointer.label += if pointer.label.is_empty() { "" } else { "." };
            pointer.label += member.name.as_deref().unwrap_or("_");
            return Ok(pointer);
        }
        let Some(Sequence { length, mut stride, .. }) = self.sequence(ty) else {
            return unsupported(format!("an index into {ty:?}"));
        };
        if is_private {
            stride = 4 * self.scalars_before(ty, 1) as u32;
        }
        let length = length.unwrap_or_else(|| self.runtime_length(&pointer, stride));
        match known.filter(|&index| index < length) {
            Some(index @ ..4) if matches!(ty, TypeInner::Vector { .. }) => {
                pointer.offset += index * stride;
                pointer.label += [".x", ".y", ".z", ".w"][index as usize];
            }
            // The machine has a fast way for these.
            Some(index) if matches!(self.space(&pointer), Space::Private | Space::Parameters) => {
                pointer.offset += index * stride;
                pointer.label += &format!("[{index}]");
            }
            _ => {
                pointer.subscripts.push(Subscript { index, stride, length });
                pointer.label += "[{}]";
            }
        }
        Ok(pointer)
    }

    /// Of the array at `pointer`, which fills the rest of its buffer.
    pub(super) fn runtime_length(&self, pointer: &Pointer, stride: u32) -> u32 {
        (self.code.variables[pointer.variable].bytes as u32 - pointer.offset) / stride
    }

    pub(super) fn place(&self, pointer: &Pointer, ty: &TypeInner) -> Result<Box<Place>> {
        let mut parts = self.parts(ty)?;
        if self.space(pointer) == Space::Private {
            for (offset, part) in (0..).step_by(4).zip(&mut parts) {
                part.offset = offset;
            }
        }
        let Pointer { variable, offset, subscripts, label } = pointer.clone();
        let is_atomic = matches!(ty, TypeInner::Atomic(_));
        Ok(Box::new(Place { variable, offset, subscripts, parts, is_atomic, label }))
    }

    pub(super) fn load(&mut self, pointer: &Pointer, ty: &TypeInner) -> Result<Vec<Register>> {
        let place = self.place(pointer, ty)?;
        if self.space(pointer) == Space::Parameters && place.subscripts.is_empty() {
            let own = self.code.variables[place.variable].home - self.dispatch.buffer_bytes.len();
            let bytes = &self.code.own_memories[own][place.offset as usize..];
            let word = |part: &Part| decode(&bytes[part.offset as usize..], part.scalar.width);
            let words: Vec<_> = place.parts.iter().map(word).collect();
            return Ok(words.into_iter().map(|word| self.constant(word)).collect());
        }
        let count = place.parts.len();
        let to = self.registers(count);
        self.push(Opcode::Load { place, to });
        Ok((to..to + count).collect())
    }

    pub(super) fn store(
        &mut self,
        pointer: &Pointer,
        ty: &TypeInner,
        from: Vec<Register>,
    ) -> Result<()> {
        let place = self.place(pointer, ty)?;
        self.push(Opcode::Store { place, from });
        Ok(())
    }
}

/// If it fits a register. Besides 64-bit integers, the device is opened for no other scalars.
pub(super) fn supported(scalar: Scalar) -> Result<Scalar> {
    match (scalar.kind, scalar.width) {
        (ScalarKind::Bool, _) | (ScalarKind::Float, 2) | (_, 4) => Ok(scalar),
        (_, width) => unsupported(format!("numbers of {} bits", 8 * width)),
    }
}
