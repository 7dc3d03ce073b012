use strum::VariantArray;

use crate::diagnose::{About, Fault};
use crate::model::scene::debugging::{Defect, Exhibit};

impl Exhibit {
    pub fn classic_faults() -> impl Iterator<Item = Self> {
        let faults = Fault::VARIANTS.iter().filter(|&&fault| fault != Fault::Im2colNonsquare);
        faults.copied().map(Self::Fault)
    }

    /// What the originals of the classic kernels really did.
    pub fn real_defects() -> impl Iterator<Item = Self> {
        let defects = Defect::VARIANTS.iter().copied().map(Self::Defect);
        [Self::Fault(Fault::Im2colNonsquare)].into_iter().chain(defects)
    }

    pub fn about(self) -> About {
        let (title, description, hint) = match self {
            Self::Fault(Fault::Im2colNonsquare) => (
                "ggml: non-square im2col",
                "Until July 2025, ggml's Vulkan im2col split a tap's number with KW where KH \
                 belongs. Square filters hid it. Others get wrong taps and unwritten ones.",
                Fault::Im2colNonsquare.about().hint,
            ),
            Self::Fault(fault) => return fault.about(),
            Self::Defect(Defect::StepsIgnored) => (
                "MNN: no stride or dilation",
                "MNN's fast depthwise shader accepts a stride and a dilation and uses neither, so it \
                 gives the top left corner of the plain answer. MNN sends such layers elsewhere.",
                "Refuse a layer that the shader cannot do, or multiply by the stride and the dilation.",
            ),
            Self::Defect(Defect::UnwrittenTail) => (
                "MNN: the unwritten tail",
                "MNN's im2col leaves the spare pixels of its last tile of four unwritten. This \
                 consumer multiplies them by zero, and an old NaN there spoils the tile's real pixels.",
                "Skip the spare pixels with a branch or a select, or clear the last tile first.",
            ),
            Self::Defect(Defect::ReadsPastEnd) => (
                "ncnn: reads past the end",
                "ncnn's implicit GEMM loads the input of whole tiles of 32 pixels, even past the last \
                 pixel. Those sums are never stored, so no comparison of values can show it.",
                "Clamp the pixel's number to the last one before loading, and guard only the store.",
            ),
        };
        About { title, description, hint }
    }
}
