use super::Role;
use crate::compute::shader::Shader;
use crate::math::conv::PadMode;
use crate::math::layout::Addressing;
use crate::math::tensor::Precision;

/// A kernel applied to one layer.
#[derive(Clone, Debug, PartialEq)]
pub struct Program {
    /// In the order of their roles.
    pub operands: Vec<Operand>,
    pub passes: Vec<Pass>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Operand {
    pub role: Role,
    pub memory: Addressing,
    pub precision: Precision,
    /// If the kernel sees it as an RGBA image and not a buffer.
    pub image: Option<ImageSize>,
}

/// In texels, which lie row by row and slice by slice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ImageSize {
    pub width: usize,
    pub height: usize,
    /// Only a 3-D image or an array has one.
    pub depth: Option<usize>,
    /// Whether its slices are the layers of a 2-D array.
    pub is_array: bool,
}

/// One dispatch.
#[derive(Clone, Debug, PartialEq)]
pub struct Pass<Resource = Role> {
    pub shader: Shader,
    /// In the order of their numbers in the shader.
    pub bindings: Vec<Binding<Resource>>,
    pub workgroups: [usize; 3],
}

#[derive(Clone, Debug, PartialEq)]
pub enum Binding<Resource = Role> {
    Uniform(Vec<u8>),
    Resource(Resource),
    /// It takes the nearest texel, and outside the image what this padding would hold.
    Sampler(PadMode),
}

impl Program {
    /// The operand that holds the layer's result: the output, or the patches of an im2col.
    pub fn result(&self) -> &Operand {
        self.operands.last().expect("a program has operands")
    }

    /// How many passes come first that only transform the weights, as an engine does once.
    pub fn preparations(&self) -> usize {
        let prepares = |pass: &&Pass| {
            Role::only_prepare(pass.bindings.iter().filter_map(|binding| match binding {
                Binding::Resource(role) => Some(*role),
                _ => None,
            }))
        };
        self.passes.iter().take_while(prepares).count()
    }
}

impl From<[usize; 2]> for ImageSize {
    fn from([width, height]: [usize; 2]) -> Self {
        Self { width, height, depth: None, is_array: false }
    }
}

impl ImageSize {
    pub fn sides(self) -> [usize; 3] {
        [self.width, self.height, self.depth.unwrap_or(1)]
    }

    /// Of all the slices together.
    pub fn rows(self) -> usize {
        self.height * self.depth.unwrap_or(1)
    }
}

impl Operand {
    /// Rounded up to whole words, since buffers are.
    pub fn bytes(&self) -> usize {
        (self.memory.size() * self.precision.bytes()).next_multiple_of(4)
    }
}

impl<Resource> Pass<Resource> {
    /// The same pass over other resources.
    pub fn map<Other>(&self, mut other: impl FnMut(&Resource) -> Other) -> Pass<Other> {
        let bindings = self.bindings.iter().map(|binding| match binding {
            Binding::Uniform(bytes) => Binding::Uniform(bytes.clone()),
            Binding::Resource(resource) => Binding::Resource(other(resource)),
            Binding::Sampler(border) => Binding::Sampler(*border),
        });
        Pass {
            shader: self.shader.clone(),
            bindings: bindings.collect(),
            workgroups: self.workgroups,
        }
    }
}

impl<Resource> Binding<Resource> {
    pub fn uniform<T: bytemuck::NoUninit>(words: &[T]) -> Self {
        Self::Uniform(bytemuck::cast_slice(words).to_vec())
    }
}
