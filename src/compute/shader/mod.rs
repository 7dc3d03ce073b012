//! The WGSL templates under `shaders/`, and users' own shaders, validated without a GPU.

mod bools;
mod code;
mod cut_short;
mod layers;
mod lines;
mod spir_v;
mod tools;
mod two_words;
mod user;
mod wgsl;

use std::sync::{Arc, LazyLock};

pub(super) use code::SourceFile;
pub use code::{Code, FileError, Language};
pub use cut_short::{CUT_SHORT_FLAG, watch_for_cuts};
use include_dir::{Dir, File, include_dir};
pub use lines::{LineMap, SourceLine};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment};
pub use spir_v::PRINT_PREFIX;
pub use user::{Constant, Need, Translated, UserShader};

/// The templates, and the classic kernels' descriptions.
pub static SHADERS: Dir = include_dir!("$CARGO_MANIFEST_DIR/shaders");

/// All that the tuned shaders are made from.
pub fn tuned_texts() -> Vec<&'static [u8]> {
    let folders = ["include", "tuned"].into_iter().filter_map(|name| SHADERS.get_dir(name));
    folders.flat_map(Dir::files).map(File::contents).collect()
}

static ENVIRONMENT: LazyLock<Environment> = LazyLock::new(|| {
    let mut environment = Environment::new();
    let syntax = SyntaxConfig::builder()
        .trim_blocks(true)
        .lstrip_blocks(true)
        .keep_trailing_newline(true)
        .build();
    environment.set_syntax(syntax.expect("the default delimiters are valid"));
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_loader(|name| {
        Ok(SHADERS.get_file(name).and_then(File::contents_utf8).map(str::to_owned))
    });
    environment
});

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the shader {name} does not compile:\n{report}")]
pub struct ShaderError {
    pub name: String,
    pub report: String,
}

/// Equal shaders share one pipeline.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Shader {
    /// One of ours, and the values that fill it in.
    Template {
        template: Arc<str>,
        values: Arc<serde_json::Value>,
    },
    User(Arc<UserShader>),
}

/// A validated shader.
pub struct Compiled {
    pub module: naga::Module,
    /// The bindings that the entry point uses, which are all that its pipeline accepts.
    pub bindings: Vec<u32>,
    pub lines: Arc<LineMap>,
}

impl Compiled {
    /// As WGSL counts it, with each variable rounded up to 16 bytes.
    pub fn workgroup_bytes(&self) -> u64 {
        let globals = self.module.global_variables.iter().map(|(_, global)| global);
        let shared = globals.filter(|global| global.space == naga::AddressSpace::WorkGroup);
        let sizes = shared.map(|it| self.module.types[it.ty].inner.size(self.module.to_ctx()));
        sizes.map(|size| u64::from(size).next_multiple_of(16)).sum()
    }
}

impl Shader {
    pub fn new(template: &str, values: serde_json::Value) -> Self {
        Self::Template { template: template.into(), values: Arc::new(values) }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Template { template, .. } => template,
            Self::User(shader) => shader.code.main.path.to_str().unwrap_or("of the user"),
        }
    }

    /// A template filled in, or a user's file as it is.
    pub fn wgsl(&self) -> Result<String, ShaderError> {
        match self {
            Self::Template { template, values } => {
                let template = ENVIRONMENT.get_template(template);
                let text = template.and_then(|template| template.render(Serde(&**values)));
                text.map_err(|error| self.error(format!("{error:#}")))
            }
            Self::User(shader) => Ok(shader.code.main.text().into_owned()),
        }
    }

    /// The text of each file that [`SourceLine`]s name. A template's is as it was filled in.
    pub fn sources(&self) -> Result<Vec<(String, String)>, ShaderError> {
        Ok(match self {
            Self::Template { .. } => vec![(self.file_name().into(), indented(&self.wgsl()?))],
            Self::User(shader) if shader.code.language() == Language::SpirV => Vec::new(),
            Self::User(shader) => {
                shader.code.files().map(|file| (file.name().into(), file.text().into())).collect()
            }
        })
    }

    fn file_name(&self) -> &str {
        self.name().rsplit('/').next().unwrap_or_default()
    }

    pub fn compile(&self) -> Result<Compiled, ShaderError> {
        use naga::valid::{Capabilities, ValidationFlags, Validator};

        if let Self::User(shader) = self {
            let Translated { module, needs, lines } = &*shader.translate()?;
            return Ok(Compiled {
                module: module.clone(),
                bindings: (0..needs.len() as u32).collect(),
                lines: lines.clone(),
            });
        }
        let wgsl = self.wgsl()?;
        let module = naga::front::wgsl::parse_str(&wgsl)
            .map_err(|error| self.error(error.emit_to_string_with_path(&wgsl, self.name())))?;
        let info = Validator::new(ValidationFlags::all(), Capabilities::all())
            .validate(&module)
            .map_err(|error| self.error(error.emit_to_string_with_path(&wgsl, self.name())))?;
        let globals = module.global_variables.iter();
        let used = globals.filter(|&(global, _)| !info.get_entry_point(0)[global].is_empty());
        let bindings =
            used.filter_map(|(_, global)| Some(global.binding.as_ref()?.binding)).collect();
        Ok(Compiled {
            module,
            bindings,
            lines: Arc::new(LineMap::of_text(self.file_name(), &wgsl)),
        })
    }

    pub fn error(&self, report: String) -> ShaderError {
        ShaderError { name: self.name().to_owned(), report }
    }
}

/// By its brackets, since a template's loops and includes leave its lines ragged.
fn indented(text: &str) -> String {
    let mut depth: usize = 0;
    let lines = text.lines().map(str::trim).map(|line| {
        let own = depth.saturating_sub(usize::from(line.starts_with(['}', ')'])));
        let code = line.split("//").next().unwrap_or_default();
        depth += code.matches(['{', '(']).count();
        depth = depth.saturating_sub(code.matches(['}', ')']).count());
        format!("{}{line}\n", "    ".repeat(own))
    });
    lines.collect()
}
