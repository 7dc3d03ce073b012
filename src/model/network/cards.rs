//! A network as a picture: cards on a grid, each a fused node with the layers that went into it.

use std::collections::HashSet;

use super::{FusionMap, Network};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Card {
    /// In the order that they run. Only the last is there in the fused graph.
    pub layers: Vec<usize>,
    /// The cards that it reads.
    pub inputs: Vec<usize>,
    pub column: usize,
    pub lane: usize,
}

impl Card {
    pub fn last(&self) -> usize {
        *self.layers.last().expect("a card has a layer")
    }
}

impl Network {
    /// Of the trained layers, in the order that they run. Each stands in the column after its latest input.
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

        let (mut cards, mut numbers) = (Vec::<Card>::new(), vec![None; owners.len()]);
        let mut taken = HashSet::new();
        for (owner, layers) in
            members.into_iter().enumerate().filter(|(_, layers)| !layers.is_empty())
        {
            let read = layers.iter().flat_map(|&layer| &self.layers[layer].inputs);
            let mut inputs: Vec<usize> = read.filter_map(|&input| numbers[owners[input]]).collect();
            inputs.sort_unstable();
            inputs.dedup();
            let column = inputs.iter().map(|&input| cards[input].column + 1).max().unwrap_or(0);
            let wish = inputs.iter().map(|&input| cards[input].lane).min().unwrap_or(0);
            let lane =
                (wish..).find(|&lane| taken.insert((column, lane))).expect("lanes never end");
            numbers[owner] = Some(cards.len());
            cards.push(Card { layers, inputs, column, lane });
        }
        cards
    }
}
