mod editing;
mod weights;
