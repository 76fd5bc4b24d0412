"""One function per stage; each fills the folder of one store entry."""
