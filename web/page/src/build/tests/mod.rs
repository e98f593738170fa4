mod augmentation;
mod blocks;
mod editing;
mod weights;
