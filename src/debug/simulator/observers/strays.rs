//! Finds indices that are out of range, in any memory and on any axis.

use crate::debug::simulator::code::Instruction;
use crate::debug::simulator::hazard::{Hazard, Hazards, Location};
use crate::debug::simulator::machine::{MachineState, Observer};

#[derive(Default)]
pub(crate) struct Strays {
    pub hazards: Hazards,
}

impl Observer for Strays {
    fn step(&mut self, state: &MachineState, Instruction { site, action }: &Instruction) {
        let Some((access, place)) = action.access().filter(|(_, place)| state.has_strays(place))
        else {
            return;
        };
        self.hazards.add(state, [*site; 2], || {
            let outside = state.active.iter().find_map(|&lane| {
                let mut indices = state.indices(place, lane).zip(&place.subscripts);
                let (index, subscript) =
                    indices.find(|(index, it)| index.cast_unsigned() >= it.length)?;
                Some((lane, index, subscript.length))
            });
            let (lane, index, length) = outside.expect("a lane has strayed");
            let (location, event) = (Location::of(state, place, lane), state.event(*site, lane));
            Hazard::Stray { location, access, event, index, length }
        });
    }
}
