_target_: bags.Bags
root: ???
moments: [0]
