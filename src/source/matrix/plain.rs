//! Rewrites typography, comments and LaTeX as plain numbers and brackets. Lines keep their numbers.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

type Rules = Vec<(Regex, &'static str)>;

static TYPOGRAPHY: LazyLock<Rules> = LazyLock::new(|| {
    compile(&[
        ("[\u{feff}\u{200b}\u{200e}\u{200f}\u{2060}\u{1a}]", ""),
        ("[\u{a0}\u{2000}-\u{200a}\u{202f}\u{3000}⎡⎢⎣⎤⎥⎦⎛⎜⎝⎞⎟⎠]", " "),
        ("[−–—‐‑‒﹣]", "-"),
        ("│", "|"),
        (r"\B½", "1/2"),
        (r"\B¼", "1/4"),
        (r"\B⅛", "1/8"),
        ("[⁄∕]", "/"),
        ("[…⋯⋮⋱]", "..."),
        (r"(\d) ?[x×] ?(\d)", "${1}x$2"),
        ("[×·⋅∗]", "*"),
        // A spreadsheet's error is a bad cell, not a comment.
        (r"#(N/A|DIV/0|VALUE|REF|NAME|NUM|NULL)", "$1"),
        (r"(^|[^\d])%.*|(^|\D)//.*|#.*", "$1$2"),
        (r"(^|[ |])\*\*([^* ]+)\*\*", "$1$2"),
        (r"^\s*- \[", "["),
        // R's row and column labels.
        (r"^\s*(\[\d+,\] |(\[,\d+\]\s*)+$)", ""),
    ])
});

static LATEX: LazyLock<Rules> = LazyLock::new(|| {
    compile(&[
        (r"\\\\(\[\w+\])?", ";"),
        (r"\\[cdlv]?dots", "..."),
        (r"\\sqrt ?\{([\d.]+)\}", "√$1"),
        (r"\\[dt]?frac ?(?:\{([^{}]*)\}|(\d)) ?(?:\{([^{}]*)\}|(\d))", "$1$2/$3$4"),
        (
            r"\\(left|right) ?[\[\]().|]|\\[hv]?phantom\{[^}]*\}|\\(hline|quad|[,;:! \[\]()])|[$~]",
            " ",
        ),
        (r"\\begin\{(array|tabular)\}\{[^}]*\}|\\begin\{\w*matrix\*?\}(\[\w\])?", " ["),
        (r"\\end\{(array|tabular|\w*matrix\*?)\}", "]"),
        (r"\\(times|cdot|ast)", "*"),
        (r"\\(begin|end)\{[^}]*\}|\\(displaystyle|mathbf|mathrm)|[{}]", ""),
        ("&", ","),
    ])
});

static CODE: LazyLock<Rules> = LazyLock::new(|| {
    compile(&[
        (r"(?:\w+(?:\.|::))?sqrtf?\(([\d.]+)f?\)", "√$1"),
        (r"(?:\bnp\.)?\b(?:float|u?int)\d*\('?([-+\w.]+)'?\)", "$1"),
        (r"\bvec[234](f|<f32>)?\(", "("),
        (r"([,;\[{\t] *-) +(\d)", "$1$2"),
    ])
});

fn compile(rules: &[(&str, &'static str)]) -> Rules {
    rules.iter().map(|&(from, to)| (Regex::new(from).expect("a valid pattern"), to)).collect()
}

pub fn rewrite(text: &str) -> String {
    let mut text = text.replace("\r\n", "\n").replace('\r', "\n");
    if text.contains("/*") {
        let blank =
            |comment: &Captures| " ".to_owned() + &"\n".repeat(comment[0].matches('\n').count());
        text = regex!(r"(?s)/\*.*?\*/").replace_all(&text, blank).into_owned();
    }
    if text.contains("Mat_<") {
        let opencv = regex!(r"(?:cv::)?Mat_<\w+> *\((\d+), *(\d+)\) *<<([^;)]*)");
        text = opencv.replace_all(&text, "mat[$1][$2] = {$3}").into_owned();
    }
    let latex: &[_] = if text.contains(r"\begin{") { &LATEX } else { &[] };
    let lines = text.split('\n').map(|line| {
        // The bulk of a large file needs no rewriting.
        if line.bytes().all(|byte| b"0123456789eE+-.,; \t[]".contains(&byte))
            && !line.contains("- ")
            && !line.contains("[,")
            && !line.contains(",] ")
        {
            return Cow::Borrowed(line);
        }
        let rules = TYPOGRAPHY.iter().chain(latex).chain(CODE.iter());
        Cow::Owned(rules.fold(line.chars().map(narrow).collect(), |line: String, (from, to)| {
            from.replace_all(&line, *to).into()
        }))
    });
    lines.collect::<Vec<_>>().join("\n")
}

/// East Asian keyboards type full-width twins of the ASCII characters.
fn narrow(c: char) -> char {
    match c {
        '！'..='～' => char::from((c as u32 - '！' as u32) as u8 + b'!'),
        _ => c,
    }
}
