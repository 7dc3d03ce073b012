//! What layers are called: by their tensor, as the file has it, and by their author's modules.

use std::collections::{HashMap, HashSet};

use super::{NamedLayer, Network, NetworkError};
use crate::base::names::nearest_names;
use crate::model::import::Model;

/// Ends the title of a convolution whose values are those of the batch norm after it.
const FOLDED: &str = "+bn";

/// Gives each layer its modules and a title that leads to no other.
pub(super) fn entitle(layers: &mut [NamedLayer], model: &Model) {
    let outputs = model.steps.iter().flat_map(|step| step.outputs.iter().map(move |it| (it, step)));
    let steps: HashMap<_, _> = outputs.collect();
    let mut results = HashMap::new();
    for (at, layer) in layers.iter_mut().enumerate().skip(1) {
        let Some(step) = steps.get(&layer.name) else { continue };
        layer.modules.clone_from(&step.modules);
        layer.folded.clone_from(&step.folded);
        results.extend(step.modules.iter().chain(&step.folded).map(|path| (path.as_str(), at)));
    }

    let mut taken: HashSet<_> = layers.iter().map(|layer| layer.name.clone()).collect();
    let mut counts = HashMap::<String, usize>::new();
    for (at, layer) in layers.iter_mut().enumerate() {
        // Exporters make up the names of all tensors but the model's input and outputs.
        let is_named_output = model.outputs.contains(&layer.name)
            && layer.name.contains(char::is_alphabetic)
            && !["getitem", "onnx::"].iter().any(|mark| layer.name.starts_with(mark));
        let keeps_its_name = match layer.module() {
            Some(_) => layer.modules.contains(&layer.name),
            None => at == 0 || results.is_empty() || is_named_output,
        };
        let stem = match layer.module() {
            _ if keeps_its_name => {
                layer.title = layer.name.clone();
                continue;
            }
            Some(path) if results[path] == at && (path == layer.name || !taken.contains(path)) => {
                let mark = if layer.folded.is_some() { FOLDED } else { "" };
                layer.title = format!("{path}{mark}");
                continue;
            }
            Some(path) => format!("{path}/{}", layer.operator),
            None => layer.operator.clone(),
        };
        let count = counts.entry(stem.clone()).or_default();
        layer.title = loop {
            let title = if *count == 0 { stem.clone() } else { format!("{stem}_{count}") };
            *count += 1;
            if !results.contains_key(title.as_str()) && taken.insert(title.clone()) {
                break title;
            }
        };
    }
}

/// A name with each run of characters but letters and digits as one underscore.
pub fn words(name: &str) -> String {
    let words = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_")
}

impl NamedLayer {
    /// The innermost module that it is part of.
    pub fn module(&self) -> Option<&str> {
        self.folded.as_ref().or(self.modules.last()).map(String::as_str)
    }

    /// Its title as it would be if no batch norm had been folded into it.
    pub fn unfolded_title(&self) -> &str {
        self.title.strip_suffix(FOLDED).filter(|_| self.folded.is_some()).unwrap_or(&self.title)
    }

    fn paths(&self) -> impl Iterator<Item = &String> {
        self.modules.iter().chain(&self.folded)
    }
}

impl Network {
    /// A trained layer, by its tensor's name, its title, or the path of a module that it ends.
    /// Unless one is called so, `input` is the model's input.
    pub fn named(&self, name: &str) -> Option<usize> {
        let layers = self.trained_layers();
        let tensor = layers.iter().position(|layer| layer.name == name);
        let titled = || layers.iter().position(|layer| layer.title == name);
        tensor.or_else(titled).or_else(|| self.result_of(name)).or((name == "input").then_some(0))
    }

    /// The same, with suggestions if there is none.
    pub fn find(&self, name: &str) -> Result<usize, NetworkError> {
        self.named(name).ok_or_else(|| {
            let layers = self.trained_layers();
            let titles = layers.iter().flat_map(|layer| layer.paths().chain([&layer.title]));
            let mut seen = HashSet::new();
            let all = titles.chain(layers.iter().map(|layer| &layer.name));
            let names = all.filter(|&name| seen.insert(name)).cloned().collect();
            NetworkError::NoLayer { name: name.into(), near: nearest_names(name, names) }
        })
    }

    /// The same for the names of files, in which any punctuation may stand for any other. Such a
    /// file was written where the module still ran alone, so none that has been folded is found.
    ///
    /// `relu` may be both a module and the tensor of its first call. It is then what most of the
    /// other names are.
    pub fn find_loosely(&self, stems: &[&str]) -> Vec<Option<usize>> {
        let meanings: Vec<_> = stems.iter().map(|stem| self.tensor_and_module(stem)).collect();
        let tensors = meanings.iter().filter(|(tensor, _)| tensor.is_some()).count();
        let modules = meanings.iter().filter(|(_, module)| module.is_some()).count();
        let choose = |(tensor, module): (Option<usize>, _)| match modules > tensors {
            true => Option::or(module, tensor),
            false => tensor.or(module),
        };
        meanings.into_iter().map(choose).collect()
    }

    fn tensor_and_module(&self, stem: &str) -> (Option<usize>, Option<usize>) {
        let (layers, wanted) = (self.trained_layers(), words(stem));
        let exactly: &dyn Fn(&String) -> bool = &|name| name == stem;
        let loosely: &dyn Fn(&String) -> bool = &|name| words(name) == wanted;
        let tensor = |is: &dyn Fn(&String) -> bool| layers.iter().rposition(|it| is(&it.name));
        let module = |is: &dyn Fn(&String) -> bool| {
            let has_title = |it: &NamedLayer| it.folded.is_none() && is(&it.title);
            layers.iter().rposition(|it| has_title(it) || it.modules.iter().any(is))
        };
        (tensor(exactly).or_else(|| tensor(loosely)), module(exactly).or_else(|| module(loosely)))
    }

    /// The last layer of the module with this path.
    pub fn result_of(&self, module: &str) -> Option<usize> {
        self.trained_layers().iter().rposition(|layer| layer.paths().any(|path| path == module))
    }

    /// What to tell whoever asks for `name` and may expect other values.
    pub fn caveat(&self, name: &str) -> Option<String> {
        let (found, module) = (self.named(name)?, self.result_of(name)?);
        let layer = &self.layers[module];
        if found != module {
            Some(format!(
                "{name} is taken as a tensor's name; the module's result is {}",
                layer.title
            ))
        } else {
            (layer.folded.as_deref() == Some(name)).then(|| {
                format!(
                    "the file does not have {name}'s own values, since the exporter folded the next \
                     batch norm into it. This is {}, that batch norm's result. Python's \
                     convscope.export keeps the two apart",
                    layer.title
                )
            })
        }
    }
}
