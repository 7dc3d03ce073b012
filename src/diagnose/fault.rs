use serde::{Deserialize, Serialize};

/// A kind of bug that convolution kernels have. It displays as its id, such as `pad-mode`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[derive(strum::Display, strum::EnumString, strum::VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Fault {
    WeightsFlipped,
    WeightsTransposed,
    WeightsOrder,
    LanesTransposed,
    ChannelsReversed,
    InputLayout,
    PadOffset,
    PadMode,
    RowWrap,
    StrideIgnored,
    DilationIgnored,
    AxesSwapped,
    BiasMissing,
    BiasRepeated,
    Activation,
    TailPixels,
    TailChannels,
    BatchIgnored,
    GroupsIgnored,
    Im2colNonsquare,
    SumShort,
    OutputScaled,
    Overflow,
    WeightsOther,
}

/// What users read about a [`Fault`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct About {
    pub title: &'static str,
    pub description: &'static str,
    /// Where to look for the fix.
    pub hint: &'static str,
}

impl Fault {
    pub fn about(self) -> About {
        let (title, description, hint) = match self {
            Self::WeightsFlipped => (
                "Flipped filters",
                "Each filter is rotated by 180°, as in a true convolution.",
                "conv2d is a correlation: tap (ky, kx) takes weight [ky][kx], not [KH-1-ky][KW-1-kx].",
            ),
            Self::WeightsTransposed => (
                "Transposed filters",
                "The rows and columns of each filter are exchanged.",
                "A tap's number is ky*KW + kx. Check which loop runs over rows.",
            ),
            Self::WeightsOrder => (
                "Weights in another order",
                "The axes of the weights are read in another order than they lie in.",
                "The weights are (O, C, KH, KW). Reorder them before the upload, or index them so.",
            ),
            Self::LanesTransposed => (
                "Transposed 4×4 blocks",
                "Input and output lanes are exchanged in each 4×4 block of weights.",
                "Exchange matrix * vector and vector * matrix, or transpose each block when packing.",
            ),
            Self::ChannelsReversed => (
                "Reversed channels",
                "The input channels are read backwards, as BGR for RGB.",
                "Check the channel order of the image loader, the texture format and any swizzle.",
            ),
            Self::InputLayout => (
                "Input in another layout",
                "The input is read under another layout than it has.",
                "Repack the input, or give the kernel the index formula of the layout that it gets.",
            ),
            Self::PadOffset => (
                "Misplaced window",
                "The window is shifted: padding is ignored, or lies on the wrong side.",
                "A tap reads y = oy*stride + ky*dilation - pad_top, in signed arithmetic; x likewise.",
            ),
            Self::PadMode => (
                "Wrong border",
                "The border is filled in another way than the layer asks.",
                "Check what a tap outside the input reads, and the sampler's address mode.",
            ),
            Self::RowWrap => (
                "Rows wrap",
                "With no bounds check on x, border taps read the neighbouring row.",
                "Test 0 <= x < W by itself, before x goes into the flat index.",
            ),
            Self::StrideIgnored => (
                "Stride ignored",
                "The window moves by one pixel, whatever the stride.",
                "Multiply the output position by the stride: y = oy*stride + ky*dilation - pad_top.",
            ),
            Self::DilationIgnored => (
                "Dilation ignored",
                "The taps lie side by side, whatever the dilation.",
                "Multiply the tap by the dilation: y = oy*stride + ky*dilation - pad_top.",
            ),
            Self::AxesSwapped => (
                "Swapped axes",
                "Height and width are exchanged in the stride, dilation or padding.",
                "The layer gives (height, width), but a shader's vector is (x, y). Check the uniforms.",
            ),
            Self::BiasMissing => (
                "Missing bias",
                "No bias is added.",
                "Start each sum from its bias, and check that the bias is uploaded and bound.",
            ),
            Self::BiasRepeated => (
                "Repeated bias",
                "The bias is added more than once, such as for each group of input channels.",
                "Add the bias outside the loops, and in only one part of a split sum.",
            ),
            Self::Activation => (
                "Wrong activation",
                "The activation is missing, is another one, or comes before the bias.",
                "Apply the layer's activation once, last, with the layer's parameters.",
            ),
            Self::TailPixels => (
                "Unwritten last pixels",
                "The last few pixels of each row or map are never written.",
                "Round the dispatch up, and guard each store of a partial tile by itself.",
            ),
            Self::TailChannels => (
                "Dropped last channels",
                "The channels past the last full group of four are not read, or not written.",
                "Count groups of four as (C + 3)/4, and fill the spare lanes with zero.",
            ),
            Self::BatchIgnored => (
                "Batch ignored",
                "The first image is used for every image.",
                "Add the image's offset to the input's index, as well as to the output's.",
            ),
            Self::GroupsIgnored => (
                "Groups ignored",
                "Every group reads the first group's input channels.",
                "Output o starts at input channel o/(O/groups) * (C/groups).",
            ),
            Self::Im2colNonsquare => (
                "Non-square im2col",
                "A tap's number is split with KW where KH belongs.",
                "An item numbered kx*KH + ky splits into kx = item/KH and ky = item%KH.",
            ),
            Self::SumShort => (
                "Short sum",
                "Some terms are left out of every sum: the last few, a tile, or part of a split sum.",
                "Check the bounds of the loop over K, the last partial tile, and that every part of a split sum is added.",
            ),
            Self::OutputScaled => (
                "Scaled output",
                "Each map is the right one times a constant, plus a constant.",
                "Look for 255 against 256, a scale or bias applied wrongly, or an output that is added to twice.",
            ),
            Self::Overflow => (
                "Overflow",
                "Finite sums pass the range of f16, and come out infinite, NaN or saturated.",
                "f16 ends at 65504. Sum and store in f32 or bf16, or scale the input or the weights down.",
            ),
            Self::WeightsOther => (
                "Other filters",
                "The right input is convolved with other filters than the layer has.",
                "Compare the weights that reach the kernel with the layer's: their strides, offset, type and version.",
            ),
        };
        About { title, description, hint }
    }
}
