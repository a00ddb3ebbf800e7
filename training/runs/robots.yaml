# The classes and the sets that the shipped models share. models/README.md says where each set comes from.
more_classes:
  floor: [222, 184, 135]
  terrain: [152, 251, 152]
  kerb: [255, 215, 0]
  stairs: [255, 110, 0]
  furniture: [0, 150, 136]
ground: [road, sidewalk, floor]
cutouts: {path: cutouts, terms: "COCO: CC BY 4.0 polygons, photos partly non-commercial"}
foreign: [{path: trails, terms: research use}]

sets:
  # Streets
  - path: camvid
    weight: 24
    hold_out: ["0006R0_f03*"]
    hides: []
    labels:
      outline of sidewalk: [sidewalk, kerb]
      tree: [tree, terrain]
      void: &outdoors [not floor, not furniture]
  - path: mapillary
    terms: CC BY-NC-SA
    weight: 8
    hold_out: &val ["val_*"]
    hides: []
    labels: &mapillary
      background: [not kerb, not floor, not furniture]
      dropped kerb: [sidewalk]
      wall: [building]
      barrier: [fence, building]
      guard rail: [fence]
  - {path: mapillary_close, terms: CC BY-NC-SA, weight: 5, hides: [], labels: *mapillary}
  - path: facades
    terms: non-commercial research
    weight: 7
    hold_out: *val
    hides: [pole, sign, fence, pedestrian, bicyclist, stairs, kerb, unknown]
    labels:
      pavement: [sidewalk]
      outline of pavement: [sidewalk, kerb]
      vegetation: [tree, terrain]
      void: *outdoors
  - path: india
    terms: non-commercial research
    weight: 5
    hides: []
    ordinary: false
    labels:
      drivable: [road]
      non-drivable: [terrain, sidewalk, kerb]
      living thing: [pedestrian, bicyclist, unknown]
      vehicle: [car, bicyclist]
      roadside object: [building, fence, pole, sign, kerb, unknown]
      far object: [tree, building, terrain]
      void: *outdoors
  - path: stanford
    terms: no licence stated
    weight: 4
    hides: [pole, sign, fence]
    ordinary: false
    labels:
      road: [road, sidewalk]
      outline of road: [road, sidewalk, kerb]
      grass: [terrain]
      water: []
      building: [building, stairs]
      mountain: [terrain, tree, building]
      foreground: [car, pedestrian, bicyclist, unknown, pole, sign, fence]
  - {path: bochum, terms: free to use, weight: 0.5, hold_out: *val, hides: [], labels: &street {void: *outdoors}}
  - {path: lund, terms: BSD-2-Clause, weight: 1, hold_out: [lund]}

  # Pavements
  - path: dhaka_footpaths
    terms: stated MIT
    weight: 4
    hold_out: ["images/2[2-5]??"]
    hides: [sidewalk, pedestrian, pole, unknown]
    labels:
      footpath: [sidewalk]
      outline of footpath: [sidewalk, kerb]
      not footpath (includes road): [not sidewalk, not floor, not furniture]
  - path: campus_robot
    terms: MIT
    weight: 2
    hides: [pole, car, pedestrian, bicyclist, kerb, unknown]
    labels:
      outline of sidewalk: [sidewalk, kerb]
      void: *outdoors

  # Floors
  - path: nyu
    terms: research use
    weight: 13
    hold_out: *val
    hides: []
    labels:
      floor mat: [floor]
      person: [pedestrian]
      wall: &wall [building]
      door: *wall
      window: *wall
      ceiling: *wall
      blinds: *wall
      picture: *wall
      whiteboard: *wall
      mirror: *wall
      curtain: &either [building, furniture]
      shower curtain: *either
      other structure: [building, furniture, stairs, fence]
      cabinet: &furniture [furniture]
      bed: *furniture
      chair: *furniture
      sofa: *furniture
      table: *furniture
      bookshelf: *furniture
      counter: *furniture
      desk: *furniture
      shelves: *furniture
      dresser: *furniture
      pillow: *furniture
      refrigerator: *furniture
      television: *furniture
      night stand: *furniture
      toilet: *furniture
      sink: *furniture
      lamp: *furniture
      bathtub: *furniture
      other furniture: *furniture
      clothes: &loose [furniture, unknown]
      books: *loose
      towel: *loose
      box: *loose
      bag: *loose
      paper: [furniture, building]
      not ground: &not_floor [furniture, building, stairs, fence, pedestrian, unknown]
      void: &indoors [floor, furniture, building, stairs, fence, pedestrian, unknown]
  - path: rooms
    terms: stated MIT, but web photos
    weight: 8
    hold_out: ["images/10[0-9][0-9]_*"]
    hides: [floor, furniture, unknown]
    labels: {not floor: *not_floor, not ground: *loose}
  - path: corridor
    terms: CC BY 4.0
    weight: 2
    hides: []
    labels:
      background: *indoors
      cabinet: *furniture
      chair: *furniture
      plant: [furniture, tree]
      ceiling: *wall
      door: *wall
      elevator: *wall
      wall: *wall
      railing: [fence]
      stair: [stairs]
  - {path: warehouse, terms: CC0, weight: 0.7, hides: [], labels: {void: [not road, not sidewalk, not terrain, not kerb, not sky, not tree]}}
  - {path: rugs, terms: citation asked, weight: 1, hides: [], labels: {unused: [], void: *indoors}}
  - {path: stairs, terms: no licence stated, weight: 1.5, hides: [], ordinary: false, labels: {unused: [], floor: [floor, sidewalk]}}

  # Real obstacles
  - path: bags
    terms: no licence stated
    weight: 3.5
    hold_out: ["images/02??"]
    hides: [unknown]
    ordinary: false
    labels: {background: [not unknown], bag: [unknown]}
  - path: cones
    terms: no licence stated
    weight: 2
    hold_out: ["images/02??"]
    hides: [unknown]
    ordinary: false
    labels: {background: [not unknown], cone: [unknown]}
  - path: animals
    terms: stated MIT, but web photos
    weight: 2
    hold_out: ["images/01[23]?"]
    hides: [unknown]
    ordinary: false
    labels:
      background: [not unknown, not floor, not furniture]
      animal: [unknown]
      barricade: [fence, unknown]
      cart: [car, bicyclist, unknown]
      rickshaw: [car, bicyclist]
