// The stand-in compiler includes runtime.h in its place.
