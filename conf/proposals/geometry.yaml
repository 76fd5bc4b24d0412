defaults: [_common, _self_]

source: geometry
margin: 0.15  # metres; an anchor scores well if few points lie this close around it
per_anchor: 105  # kept of each anchor type
