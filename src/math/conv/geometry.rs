use std::ops::Range;

use super::{AxisWindow, ConvError, MAX_STEP, MAX_TAPS, PadMode};
use crate::math::tensor::Shape;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    Forward,
    /// Each input spreads over the window of outputs that a forward layer would have read.
    Transposed,
}

/// Which input pixels each output pixel reads, for one input shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Geometry {
    input: Shape,
    y: AxisWindow,
    x: AxisWindow,
    pad_mode: PadMode,
    direction: Direction,
    out_height: usize,
    out_width: usize,
}

/// One cell of the filter, placed for one output pixel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tap {
    pub ky: usize,
    pub kx: usize,
    /// Where it falls, as (y, x): outside the input when in the padding.
    pub position: (isize, isize),
    /// The input pixel that it reads, as (y, x), or `None` for a zero.
    pub source: Option<(usize, usize)>,
}

impl Geometry {
    pub fn new(
        input: Shape,
        y: AxisWindow,
        x: AxisWindow,
        pad_mode: PadMode,
    ) -> Result<Self, ConvError> {
        check_ranges(input, y, x)?;
        let outputs = |axis, window: AxisWindow, len| {
            let pad = window.pad[0].max(window.pad[1]);
            if pad > pad_mode.max_pad(len) {
                return Err(ConvError::PadPastInput { mode: pad_mode, axis, pad, len });
            }
            let padded = len + window.pad[0] + window.pad[1];
            window.outputs(len).ok_or(ConvError::FilterTooLarge {
                axis,
                span: window.span(),
                padded,
            })
        };
        let (out_height, out_width) =
            (outputs("rows", y, input.h)?, outputs("columns", x, input.w)?);
        Ok(Self { input, y, x, pad_mode, direction: Direction::Forward, out_height, out_width })
    }

    /// Each output pixel reads only the input pixel at its place.
    pub fn pointwise(input: Shape) -> Result<Self, ConvError> {
        Self::new(input, AxisWindow::plain(1), AxisWindow::plain(1), PadMode::Zeros)
    }

    /// PyTorch's `conv_transpose2d`: the padding crops the output, and `output_pad` (rows,
    /// columns) extends it at the bottom and right.
    pub fn transposed(
        input: Shape,
        y: AxisWindow,
        x: AxisWindow,
        output_pad: [usize; 2],
    ) -> Result<Self, ConvError> {
        check_ranges(input, y, x)?;
        if output_pad.iter().any(|&pad| pad > MAX_STEP) {
            return Err(ConvError::TooMuchPadding);
        }
        let outputs = |axis, window: AxisWindow, len: usize, extra| {
            let full: usize = (len - 1) * window.stride + window.span() + extra;
            let kept = full.checked_sub(window.pad[0] + window.pad[1]).filter(|&kept| kept > 0);
            kept.ok_or(ConvError::CroppedAway(axis))
        };
        Ok(Self {
            input,
            y,
            x,
            pad_mode: PadMode::Zeros,
            direction: Direction::Transposed,
            out_height: outputs("rows", y, input.h, output_pad[0])?,
            out_width: outputs("columns", x, input.w, output_pad[1])?,
        })
    }

    /// The same window over a batch of another size.
    pub fn with_images(&self, n: usize) -> Self {
        Self { input: Shape { n, ..self.input }, ..*self }
    }

    pub fn input(&self) -> Shape {
        self.input
    }

    pub fn y(&self) -> AxisWindow {
        self.y
    }

    pub fn x(&self) -> AxisWindow {
        self.x
    }

    pub fn pad_mode(&self) -> PadMode {
        self.pad_mode
    }

    pub fn direction(&self) -> Direction {
        self.direction
    }

    pub fn output(&self, channels: usize) -> Shape {
        Shape::new(self.input.n, channels, self.out_height, self.out_width)
    }

    /// The shape of im2col's patches: (N, C·KH·KW, OH, OW).
    pub fn patches(&self) -> Shape {
        self.output(self.input.c * self.tap_count())
    }

    pub fn tap_count(&self) -> usize {
        self.y.size * self.x.size
    }

    /// The taps of one output pixel, row by row. A transposed layer leaves out those that
    /// fall between input pixels.
    pub fn taps(&self, oy: usize, ox: usize) -> impl Iterator<Item = Tap> + use<> {
        let this = *self;
        (0..self.tap_count()).filter_map(move |k| {
            let (ky, kx) = (k / this.x.size, k % this.x.size);
            let (y, x) = (this.position(this.y, oy, ky)?, this.position(this.x, ox, kx)?);
            let source = |position, len| this.pad_mode.source(position, len);
            let source = source(y, this.input.h).zip(source(x, this.input.w));
            Some(Tap { ky, kx, position: (y, x), source })
        })
    }

    /// The input row that tap row `ky` of output row `oy` reads, or `None` for zeros.
    pub fn row_under(&self, oy: usize, ky: usize) -> Option<usize> {
        self.pad_mode.source(self.position(self.y, oy, ky)?, self.input.h)
    }

    pub fn column_under(&self, ox: usize, kx: usize) -> Option<usize> {
        self.pad_mode.source(self.position(self.x, ox, kx)?, self.input.w)
    }

    /// The input rows that taps of these output rows fall on, padding included.
    pub fn rows_under(&self, outputs: Range<isize>) -> Range<isize> {
        self.under(self.y, outputs)
    }

    pub fn columns_under(&self, outputs: Range<isize>) -> Range<isize> {
        self.under(self.x, outputs)
    }

    /// Some output rows of some images as a layer of their own, and the rows of this layer's
    /// padded input that make up its input.
    pub fn band(&self, images: usize, rows: Range<usize>) -> (Self, Range<isize>) {
        let under = self.rows_under(rows.start as isize..rows.end as isize);
        let real = under.start.max(0)..under.end.min(self.input.h as isize);
        // Zero padding stays padding, which pooling tells from a zero. The other modes read
        // rows from far away, so the band brings those along as input.
        let taken =
            if self.pad_mode == PadMode::Zeros && !real.is_empty() { real } else { under.clone() };
        let pad = match self.direction {
            Direction::Forward => [taken.start - under.start, under.end - taken.end],
            Direction::Transposed => {
                [(rows.start + self.y.pad[0]) as isize - taken.start * self.y.stride as isize, 0]
            }
        };
        let band = Self {
            input: Shape { n: images, h: taken.len(), ..self.input },
            y: AxisWindow { pad: pad.map(|pad| pad as usize), ..self.y },
            out_height: rows.len(),
            ..*self
        };
        (band, taken)
    }

    fn position(&self, window: AxisWindow, at: usize, k: usize) -> Option<isize> {
        match self.direction {
            Direction::Forward => Some(window.position(at, k)),
            Direction::Transposed => window.reader(at, k),
        }
    }

    fn under(&self, window: AxisWindow, outputs: Range<isize>) -> Range<isize> {
        let [stride, span, pad] = [window.stride, window.span(), window.pad[0]].map(|v| v as isize);
        let (first, last) = (outputs.start, outputs.end - 1);
        match self.direction {
            Direction::Forward => first * stride - pad..last * stride - pad + span,
            Direction::Transposed => {
                // An output in the gap between two windows counts as under the one before it.
                let start = (first + pad - span).div_euclid(stride) + 1;
                start.min((first + pad).div_euclid(stride))..(last + pad).div_euclid(stride) + 1
            }
        }
    }
}

fn check_ranges(input: Shape, y: AxisWindow, x: AxisWindow) -> Result<(), ConvError> {
    if input.count() == 0 {
        return Err(ConvError::EmptyInput(input));
    }
    for window in [y, x] {
        let named =
            [("size", window.size), ("stride", window.stride), ("dilation", window.dilation)];
        if let Some((name, _)) = named.iter().find(|(_, value)| !(1..=MAX_STEP).contains(value)) {
            return Err(ConvError::OutOfRange(name));
        }
        if window.pad.iter().any(|&pad| pad > MAX_STEP) {
            return Err(ConvError::TooMuchPadding);
        }
    }
    if y.size * x.size > MAX_TAPS {
        return Err(ConvError::TooManyTaps(y.size, x.size));
    }
    Ok(())
}
