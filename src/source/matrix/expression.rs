//! What the code around an array does to it: declares its shape, scales it or transposes it.

use super::brackets::Literal;
use super::number::factor;
use super::{MatrixError, excerpt, line_at};
use crate::math::tensor::Array;

pub(super) fn evaluate(text: &str, Literal { array, span }: Literal) -> Result<Array, MatrixError> {
    let mut expression = Expression { text, array, scale: 1.0 };
    let name = expression.apply_prefix(span.start)?;
    let end = expression.apply_suffixes(span.end)?;
    if let Some(name) = name {
        expression.refuse_later_changes(name, end)?;
    }
    let Expression { array, scale, .. } = expression;
    Ok(Array::from_fn(array.dims.clone(), array.number(), |place| array.get(place) * scale))
}

struct Expression<'a> {
    text: &'a str,
    array: Array,
    scale: f64,
}

impl<'a> Expression<'a> {
    /// Returns the name that the array is given, if any.
    fn apply_prefix(&mut self, start: usize) -> Result<Option<&'a str>, MatrixError> {
        let mut before = self.text[..start].trim_end();
        while let Some(call) = before.strip_suffix('(') {
            before =
                call.trim_end_matches(|c: char| c.is_alphanumeric() || "._".contains(c)).trim_end();
        }
        let same_line = !self.text[before.len()..start].contains('\n');
        let line = before.rsplit('\n').next().unwrap_or_default();
        let (target, operand) = line.rsplit_once(['=', ':']).unwrap_or(("", line));
        let operand = operand.trim();
        let last_word = operand.rsplit(' ').next().unwrap_or_default();
        let scale = match operand {
            "-" if same_line => Some(-1.0),
            _ if operand.ends_with('*') => factor(operand),
            _ if same_line && operand.ends_with(['/', '+', '-', '^', '@', ',']) => None,
            _ if last_word.contains('/') => factor(operand).or(factor(last_word)).or(Some(1.0)),
            _ if same_line => factor(operand).or(Some(1.0)),
            _ => Some(1.0),
        };
        self.scale *= scale.ok_or_else(|| self.arithmetic(before.len() - operand.len()))?;

        if let Some(declared) = regex!(r"(\[\d+\]){2,}\s*$").find(target) {
            self.reshape(declared.as_str(), start)?;
        }
        Ok(regex!(r"(\w+)\s*$").captures(target).and_then(|name| Some(name.get(1)?.as_str())))
    }

    /// Returns where the expression ends.
    fn apply_suffixes(&mut self, mut at: usize) -> Result<usize, MatrixError> {
        let transpose = regex!(r"^ *(\.T\b|\.?'|\.t\(\)|\.transpose\(\)|\^(T|\\top))");
        let reshape = regex!(r"^\.(reshape|view)\(([-\d, ()\[\]]+?)\)+");
        let scale = regex!(r"^ *\.?([*/] *(\([^()]*\)|[-\w.√]+))");
        // The rest of a constructor's arguments, and calls that change only the type.
        let harmless = regex!(
            r"^(\s*(,([^()\[\]]|\([^()]*\))*)?\)|\.((astype|to|type|float|double|half|cuda|cpu)\([^()]*\)|unsqueeze\(0\))|\[None(, ?None)?\])"
        );
        loop {
            let rest = &self.text[at..];
            at += if let Some(found) = transpose.find(rest) {
                if self.array.dims.len() == 1 && !found.as_str().ends_with(".T") {
                    self.array.dims.insert(0, 1);
                }
                self.array = self.array.transposed().map_err(|_| self.arithmetic(at))?;
                found.end()
            } else if let Some(found) = reshape.captures(rest) {
                self.reshape(&found[2], at)?;
                found[0].len()
            } else if let Some(found) = scale.captures(rest) {
                self.scale *= factor(&found[1]).ok_or_else(|| self.arithmetic(at))?;
                found[0].len()
            } else if let Some(found) = harmless.find(rest) {
                found.end()
            } else if regex!(r"^ *([-+*/^@\[(]|\.[\w*/^])").is_match(rest) {
                return Err(self.arithmetic(at));
            } else {
                return Ok(at);
            };
        }
    }

    /// Ignoring a following `kernel /= 16` would give the wrong numbers.
    fn refuse_later_changes(&self, name: &str, end: usize) -> Result<(), MatrixError> {
        let changes = regex!(r"(?m)(?:^|;) *((\w+) *(\[[^\]]*\] *)?[-+*/]?=[^=])");
        let mut targets = changes.captures_iter(&self.text[end..]);
        match targets.find(|change| &change[2] == name).and_then(|change| change.get(1)) {
            Some(change) => Err(self.arithmetic(end + change.start())),
            None => Ok(()),
        }
    }

    /// One length in `shape` may be −1, for whatever is left.
    fn reshape(&mut self, shape: &str, at: usize) -> Result<(), MatrixError> {
        let count = self.array.count();
        let lengths = regex!(r"-?\d+").find_iter(shape).map(|length| length.as_str().parse().ok());
        let lengths: Vec<Option<usize>> = lengths.collect();
        let known = lengths.iter().flatten().copied().fold(1, usize::saturating_mul);
        let dims: Vec<_> =
            lengths.iter().map(|length| length.unwrap_or(count / known.max(1))).collect();
        if dims.iter().copied().fold(1, usize::saturating_mul) != count {
            let line = line_at(self.text, at);
            return Err(MatrixError::WrongCount { line, count, shape: excerpt(shape) });
        }
        self.array.dims = dims;
        Ok(())
    }

    fn arithmetic(&self, at: usize) -> MatrixError {
        MatrixError::Arithmetic { line: line_at(self.text, at), text: excerpt(&self.text[at..]) }
    }
}
