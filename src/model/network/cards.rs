//! A network as a row of cards, each a fused node with the layers that went into it.

use std::collections::HashSet;

use super::{FusionMap, NamedLayer, Network};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Card {
    pub title: String,
    /// In the order that they run. Only the last is there in the fused graph.
    pub layers: Vec<usize>,
    /// The cards that it reads.
    pub inputs: Vec<usize>,
    /// The module that it is a step of, if that is best seen whole: one such as GroupNorm, which has
    /// no modules inside it, or an attention block.
    pub unit: Option<String>,
}

impl Card {
    pub fn last(&self) -> usize {
        *self.layers.last().expect("a card has a layer")
    }
}

impl Network {
    /// Of the trained layers, in the order that they run.
    pub fn cards(&self, fusion: &FusionMap) -> Vec<Card> {
        // A layer that was fused away goes with its last reader.
        let mut owners: Vec<_> = (0..self.trained).collect();
        for (i, layer) in self.trained_layers().iter().enumerate().rev() {
            for &input in &layer.inputs {
                let is_fused =
                    self.tensor(input).is_ok_and(|tensor| fusion.get(tensor.node).is_none());
                if is_fused && input > 0 && owners[input] == input {
                    owners[input] = owners[i];
                }
            }
        }
        let mut members = vec![Vec::new(); owners.len()];
        owners.iter().enumerate().for_each(|(layer, &owner)| members[owner].push(layer));

        let units = self.units();
        let (mut cards, mut numbers) = (Vec::<Card>::new(), vec![None; owners.len()]);
        for (owner, layers) in
            members.into_iter().enumerate().filter(|(_, layers)| !layers.is_empty())
        {
            let read = layers.iter().flat_map(|&layer| &self.layers[layer].inputs);
            let mut inputs: Vec<usize> = read.filter_map(|&input| numbers[owners[input]]).collect();
            inputs.sort_unstable();
            inputs.dedup();
            let first = &self.layers[layers[0]];
            // A linear layer's product and its bias are one card, which has the module's name.
            let mut members = layers.iter().map(|&layer| &self.layers[layer]);
            let named = members.find(|layer| Some(layer.title.as_str()) == first.module());
            let title = &named.unwrap_or(first).title;
            let unit = first.modules.iter().find(|path| units.contains(path.as_str())).cloned();
            numbers[owner] = Some(cards.len());
            cards.push(Card { title: title.into(), layers, inputs, unit });
        }
        cards
    }

    /// See [`Card::unit`].
    fn units(&self) -> HashSet<&str> {
        let layers = || self.trained_layers().iter();
        let containers: HashSet<_> = layers()
            .flat_map(|layer| {
                layer
                    .modules
                    .iter()
                    .map(String::as_str)
                    .filter(|&path| Some(path) != layer.module())
            })
            .collect();
        let attends = |layer: &NamedLayer| {
            ["MatMul", "Einsum", "Attention"].contains(&&*layer.operator) && layer.inputs.len() > 1
        };
        let unit = |layer| {
            NamedLayer::module(layer).filter(|path| attends(layer) || !containers.contains(path))
        };
        layers().filter_map(unit).collect()
    }
}
