//! Models in formats that are not read, and the command that gets each of them in.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::frozen::Ends;
use super::read_file;
use crate::base::files;

const SAVED_MODEL: &str = "saved_model.pb";
/// Enough of a checkpoint to hold the first names in its pickle.
const HEAD_BYTES: u64 = 1 << 14;

const EXPORT_TIMM: &str = "import convscope, sys, timm; \
    convscope.export(timm.create_model(sys.argv[1], pretrained=True), 'model.onnx')";
/// The class names and the preprocessing are read from the files beside the model.
const EXPORT_TRANSFORMERS: &str = "import convscope, sys, transformers as t; \
    name, kind, r = sys.argv[1:]; model = getattr(t, kind).from_pretrained(name, revision=r); \
    model.config.save_pretrained('exported'); \
    t.AutoImageProcessor.from_pretrained(name, revision=r).save_pretrained('exported'); \
    convscope.export(model, 'exported/model.onnx')";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Format {
    Checkpoint,
    Ultralytics,
    Keras,
    SavedModel,
    FrozenGraph,
    TfLite,
    Ncnn,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Foreign {
    format: Format,
    /// Its path, as one word of a command.
    word: String,
    /// Of a frozen graph.
    ends: Option<Box<Ends>>,
}

/// The library whose `config.json` a folder or a repository has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Library {
    Timm,
    /// With the name of the model's class.
    Transformers(String),
}

impl Format {
    /// By its first bytes, whatever it is called.
    fn at(path: &Path) -> Option<Self> {
        if path.join(SAVED_MODEL).exists() || (path.ends_with(SAVED_MODEL) && path.is_file()) {
            return Some(Format::SavedModel);
        }
        let head = head(path)?;
        Some(match &head[..] {
            [0x89, b'H', b'D', b'F', ..] => Format::Keras,
            [_, _, _, _, b'T', b'F', b'L', b'3', ..] => Format::TfLite,
            // ncnn's magic number, as text and in binary.
            _ if head.starts_with(b"7767517") || head.starts_with(&7767517u32.to_le_bytes()) => {
                Format::Ncnn
            }
            [b'P', b'K', ..] if holds(&head, "keras_version") => Format::Keras,
            [b'P', b'K', ..] if holds(&head, "ultralytics.nn") => Format::Ultralytics,
            [b'P', b'K', ..] | [0x80, 2..=5, ..]
                if holds(&head, "torch")
                    || ["pt", "pth", "ckpt"].contains(&&*files::extension(path)) =>
            {
                Format::Checkpoint
            }
            // Its first field is a node. An ONNX file's is a number, and has no attribute `dtype`.
            [0x0a, ..] if holds(&head, "\x0a\x05dtype") => Format::FrozenGraph,
            _ => return None,
        })
    }
}

impl Foreign {
    pub(super) fn at(path: &Path) -> Option<Self> {
        let (format, mut path) = (Format::at(path)?, std::path::absolute(path).ok()?);
        let graph = (format == Format::FrozenGraph).then(|| read_file(&path).ok()).flatten();
        if format == Format::SavedModel && path.is_file() {
            path.pop();
        }
        // Absolute, so that it is right in any folder and never taken for a flag.
        let word = word(&path.to_string_lossy());
        Some(Self { format, word, ends: graph.map(|graph| Ends::of(&graph).into()) })
    }

    /// Whether `path` has a model, and not the tensors that PyTorch also saves in its format.
    pub(super) fn is_at(path: &Path) -> bool {
        let has_modules = |head: Vec<u8>| {
            holds(&head, ".weight") && crate::source::array_dims(path).is_err()
                || holds(&head, "torch.nn.modules")
                || files::extension(path) == "ckpt"
        };
        Format::at(path).is_some_and(|format| {
            format != Format::Checkpoint || head(path).is_some_and(has_modules)
        })
    }
}

impl fmt::Display for Foreign {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const TF2ONNX: &str = "python -m tf2onnx.convert";
        const OUTPUT: &str = "--output model.onnx";
        let word = &self.word;
        match self.format {
            Format::Checkpoint => write!(
                f,
                "it is a PyTorch checkpoint, which needs its model's code. Load it in Python, and \
                 call `convscope.show(model, picture)` or `convscope.export(model, \"model.onnx\")`. \
                 `--weights FILE:NAME` takes one convolution from it"
            ),
            Format::Ultralytics => write!(
                f,
                "it is an Ultralytics checkpoint. Export it to ONNX with \
                 `yolo export format=onnx model={word}`"
            ),
            Format::Keras => write!(
                f,
                "it is in Keras's format. Convert it to ONNX with `{TF2ONNX} --keras {word} {OUTPUT}`"
            ),
            Format::SavedModel => write!(
                f,
                "it is a TensorFlow SavedModel. Convert it to ONNX with \
                 `{TF2ONNX} --saved-model {word} {OUTPUT}`"
            ),
            Format::FrozenGraph => {
                let [inputs, outputs] = match &self.ends {
                    Some(ends) => [&ends.inputs, &ends.outputs].map(|names| self::word(names)),
                    None => ["INPUT:0", "OUTPUT:0"].map(String::from),
                };
                write!(
                    f,
                    "it is a frozen TensorFlow graph. Convert it to ONNX with \
                     `{TF2ONNX} --graphdef {word} --inputs={inputs} --outputs={outputs} {OUTPUT}`"
                )
            }
            Format::TfLite => write!(
                f,
                "it is a TensorFlow Lite model. Convert it to ONNX with \
                 `{TF2ONNX} --tflite {word} {OUTPUT}`"
            ),
            Format::Ncnn => write!(
                f,
                "it is an ncnn model, which no tool turns back into ONNX. Open the model that it \
                 was made from: in Python, with `convscope.show(model, picture)`. `convscope \
                 compare` then checks ncnn's dumps against that"
            ),
        }
    }
}

impl Library {
    /// The command that writes the model in this folder as ONNX.
    pub(super) fn exporting_folder(&self, folder: &Path) -> String {
        let folder = std::path::absolute(folder).unwrap_or(folder.into());
        self.exporting("local-dir:", &folder.to_string_lossy(), None)
    }

    /// The same for a model on the hub.
    pub(super) fn exporting_repository(&self, name: &str, revision: Option<&str>) -> String {
        self.exporting("hf-hub:", name, revision)
    }

    /// Names are arguments, and never part of the code.
    fn exporting(&self, timm_prefix: &str, name: &str, revision: Option<&str>) -> String {
        let (code, arguments) = match self {
            Self::Timm => {
                let revision = revision.map(|it| format!("@{it}")).unwrap_or_default();
                (EXPORT_TIMM, vec![format!("{timm_prefix}{name}{revision}")])
            }
            Self::Transformers(class) => (
                EXPORT_TRANSFORMERS,
                [name, class, revision.unwrap_or("main")].map(String::from).into(),
            ),
        };
        let words: Vec<_> = arguments.iter().map(|argument| word(argument)).collect();
        format!("python -c \"{code}\" {}", words.join(" "))
    }
}

fn head(path: &Path) -> Option<Vec<u8>> {
    let mut head = Vec::new();
    // Opening a pipe would wait.
    let file = path.is_file().then(|| File::open(path).ok())??;
    file.take(HEAD_BYTES).read_to_end(&mut head).ok().map(|_| head)
}

fn holds(bytes: &[u8], text: &str) -> bool {
    bytes.windows(text.len()).any(|window| window == text.as_bytes())
}

/// Quoted for a shell, if it has to be.
fn word(text: &str) -> String {
    shlex::Quoter::new().allow_nul(true).quote(text).expect("any text is allowed").into_owned()
}
